"""The page of a study's design, with the editor of its scheme, and the design as a file."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.http import content_disposition_header
from django.utils.text import slugify
from django.views.decorators.csrf import ensure_csrf_cookie
from django.views.decorators.http import require_safe

from annotate.accounts.access import person, researchers
from annotate.questions import MAX_POINTS, MAX_QUESTIONS
from annotate.scheme import MAX_BASES, Kind, Scheme
from annotate.studies.designs import design_of
from annotate.studies.guidelines import current_guideline, default_guideline
from annotate.studies.models import Study
from annotate.studies.scheme_changes import is_answered, wording_events
from annotate.studies.scheme_reading import RESERVED
from annotate.web.reveals import reveals_nothing


@researchers
@require_safe
@ensure_csrf_cookie
@reveals_nothing
def design(request: HttpRequest, study_id: int) -> HttpResponse:
    study = get_object_or_404(Study, pk=study_id)
    scheme, answered = study.scheme, is_answered(study)
    context = {
        "study": study,
        "answered": answered,
        "kinds": list(Kind),
        "own_guideline": current_guideline(study).text != default_guideline(scheme),
        "corrections": wording_events(study).count(),
        "editor": {
            "study": study.pk,
            "scheme": scheme.as_data(),
            "version": scheme.wording_version,
            "shipped": Scheme.shipped().as_data()["bases"],
            "fixed": answered or not person(request).is_admin,
            "reserved": sorted(RESERVED),
            "most": {"bases": MAX_BASES, "questions": MAX_QUESTIONS, "points": MAX_POINTS},
        },
    }
    return render(request, "studies/design.html", context)


@researchers
@require_safe
@reveals_nothing
def download(request: HttpRequest, study_id: int) -> HttpResponse:
    study = get_object_or_404(Study, pk=study_id)
    name = f"{slugify(study.name)[:60] or 'study'}.design.json"
    return HttpResponse(
        design_of(study).as_json(),
        content_type="application/json",
        headers={"Content-Disposition": content_disposition_header(True, name)},
    )
