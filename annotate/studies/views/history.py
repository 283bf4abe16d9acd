"""The page of a study's history, and the one that takes back keys added by mistake."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from annotate.accounts.access import admins, person, researchers
from annotate.studies import additions
from annotate.studies.history import reads_blind, study_history
from annotate.studies.models import Study
from annotate.studies.views.exclusions import ReasonForm
from annotate.web.forms import errors_on, posted
from annotate.web.paging import page_of
from annotate.web.reveals import reveals_nothing


@researchers
@reveals_nothing
def history(request: HttpRequest, study_id: int) -> HttpResponse:
    study = get_object_or_404(Study, pk=study_id)
    entries = study_history(study, person(request), blind=reads_blind(request, study))
    return render(
        request, "studies/history.html", {"study": study, "page": page_of(request, entries)}
    )


@admins
@reveals_nothing
def take_back(request: HttpRequest, study_id: int, event_id: int) -> HttpResponse:
    study = get_object_or_404(Study, pk=study_id)
    addition = get_object_or_404(additions.additions(study), pk=event_id)
    form = ReasonForm(posted(request), initial={"reason": additions.DEFAULT_REASON})
    if form.is_valid():
        with errors_on(form):
            done = additions.take_back(addition, person(request), form.cleaned_data["reason"])
            messages.success(request, done.summary)
            return redirect("studies:history", study.pk)
    plan = additions.plan_taking_back(addition)
    context = {
        "study": study,
        "addition": addition,
        "form": form,
        "removed": len(plan.to_remove),
        "excluded": len(plan.to_exclude),
    }
    return render(request, "studies/take_back.html", context)
