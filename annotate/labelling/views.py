"""The annotator's pages. The screens themselves are drawn by the modules under static/."""

from uuid import UUID

from django.db.models import Prefetch
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.csrf import ensure_csrf_cookie
from django.views.decorators.http import require_safe

from annotate.accounts.access import person
from annotate.labelling import reading, verification
from annotate.labelling.screen import screen_context
from annotate.labelling.standing import Standing
from annotate.studies.guidelines import current_guideline
from annotate.studies.members import studies_for
from annotate.studies.models import Annotation, Assignment, Study
from annotate.web.paging import page_of
from annotate.web.reveals import reveals_nothing


def _study(request: HttpRequest, study_id: int) -> Study:
    return get_object_or_404(studies_for(person(request)), pk=study_id)


def _rules(request: HttpRequest, study: Study) -> reading.Rules:
    return reading.rules_of(Standing(study, person(request)))


def _standing(request: HttpRequest, study: Study) -> dict[str, object]:
    user = person(request)
    drafts = reading.own_assignments(user).filter(
        task__study=study, task__excluded=False, draft__isnull=False
    )
    member = study.members.filter(user=user).first()
    return {
        "study": _rules(request, study),
        "progress": reading.progress_in(study, user),
        "unfinished": drafts.exclude(state=Assignment.State.SKIPPED).order_by("-id")[:6],
        "verifying": study.verification and member and verification.in_hand(member).exists(),
    }


def _for_scripts(study: Study) -> dict[str, object]:
    return {
        "study": study.pk,
        "scheme": study.scheme.for_scripts(),
        "url": reverse("labelling:screen", args=[study.pk]),
        "done_url": reverse("labelling:done", args=[study.pk]),
        "history_url": reverse("labelling:history", args=[study.pk]),
    }


@require_safe
@reveals_nothing
def home(request: HttpRequest) -> HttpResponse:
    page = page_of(request, studies_for(person(request)).filter(archived=False), 12)
    standings = [_standing(request, study) for study in page]
    read = set(person(request).looks.values_list("study", flat=True))
    context = {"page": page, "standings": standings, "read_by_script": read}
    return render(request, "labelling/home.html", context)


@require_safe
@ensure_csrf_cookie
@reveals_nothing
def screen(request: HttpRequest, study_id: int, public_id: UUID | None = None) -> HttpResponse:
    """With no assignment named, the screen claims the next one."""
    study = _study(request, study_id)
    if public_id:
        own = reading.own_assignments(person(request))
        get_object_or_404(own, public_id=public_id, task__study=study)
    context = {
        "study": study,
        "guideline": current_guideline(study),
        **screen_context(study.scheme),
        "page": _for_scripts(study) | {"assignment": public_id},
    }
    return render(request, "labelling/screen.html", context)


@require_safe
@ensure_csrf_cookie
@reveals_nothing
def verify(request: HttpRequest, study_id: int) -> HttpResponse:
    study = _study(request, study_id)
    if not study.verification:
        return redirect("labelling:done", study_id)
    context = {"study": _rules(request, study), "page": _for_scripts(study)}
    return render(request, "labelling/verify.html", context)


@require_safe
@reveals_nothing
def done(request: HttpRequest, study_id: int) -> HttpResponse:
    return render(request, "labelling/done.html", _standing(request, _study(request, study_id)))


@require_safe
@reveals_nothing
def guideline(request: HttpRequest, study_id: int) -> HttpResponse:
    study = _study(request, study_id)
    context = {"study": _rules(request, study), "guideline": current_guideline(study)}
    return render(request, "labelling/guideline.html", context)


@require_safe
@reveals_nothing
def history(request: HttpRequest, study_id: int) -> HttpResponse:
    study = _study(request, study_id)
    newest_first = Annotation.objects.order_by("-id").prefetch_related("patterns")
    own = reading.own_assignments(person(request)).filter(task__study=study).order_by("-id")
    page = page_of(request, own.prefetch_related(Prefetch("annotations", newest_first, "answers")))
    worded = study.scheme.worded
    rows = [(one, worded(one.answers[0].responses) if one.answers else []) for one in page]
    context = {"study": _rules(request, study), "page": page, "rows": rows}
    return render(request, "labelling/history.html", context)
