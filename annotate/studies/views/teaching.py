"""The pages of what raters are taught: the guideline and the practice keys."""

from django.contrib import messages
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from annotate.accounts.access import admins, person, researchers
from annotate.studies import guidelines, practice_keys
from annotate.studies.forms import GuidelineForm
from annotate.studies.models import Study
from annotate.web.forms import errors_on, one_of, posted
from annotate.web.reveals import reveals_nothing


@researchers
@reveals_nothing
def guideline(request: HttpRequest, study_id: int) -> HttpResponse:
    study = get_object_or_404(Study, pk=study_id)
    versions = list(study.guidelines.annotate(answers=Count("annotations")).order_by("-version"))
    by_number = {str(each.version): each for each in versions}
    shown = by_number[one_of(request, "version", list(by_number))]
    context = {"study": study, "versions": versions, "shown": shown}
    return render(request, "studies/guideline.html", context)


@admins
@reveals_nothing
def edit_guideline(request: HttpRequest, study_id: int) -> HttpResponse:
    study = get_object_or_404(Study, pk=study_id)
    current = guidelines.current_guideline(study)
    form = GuidelineForm(
        posted(request), initial={"text": current.text, "replaces": current.version}
    )
    if form.is_valid() and "preview" not in request.POST:
        with errors_on(form):
            saved = guidelines.save_guideline(study, **form.cleaned_data, by=person(request))
            messages.success(request, f"Raters now see version {saved.version}.")
            return redirect("studies:guideline", study.pk)
        # The admin has now been told of the newer version, and may save over it.
        form.data = {"text": form.cleaned_data["text"], "replaces": current.version}
    return render(request, "studies/guideline_edit.html", {"study": study, "form": form})


@researchers
@reveals_nothing
def practice(request: HttpRequest, study_id: int) -> HttpResponse:
    study = get_object_or_404(Study, pk=study_id)
    context = {"study": study, "keys": study.practice_keys.filter(active=True)}
    return render(request, "studies/practice.html", context)


@admins
@reveals_nothing
def new_practice_key(request: HttpRequest, study_id: int) -> HttpResponse:
    study = get_object_or_404(Study, pk=study_id)
    return render(request, "studies/practice_new.html", {"study": study})


@admins
@require_POST
@reveals_nothing
def retire_practice_key(request: HttpRequest, study_id: int, key_id: int) -> HttpResponse:
    study = get_object_or_404(Study, pk=study_id)
    key = get_object_or_404(study.practice_keys, pk=key_id)
    practice_keys.retire_practice_key(key, person(request))
    return redirect("studies:practice", study.pk)
