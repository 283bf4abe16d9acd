"""The page where someone gives up being blind, on purpose."""

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.deprecation import MiddlewareMixin
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_POST

from annotate.accounts.access import person, researchers
from annotate.runs.models import Job
from annotate.studies import blinding
from annotate.studies.members import studies_for
from annotate.studies.models import Study
from annotate.web.forms import valid_data
from annotate.web.reveals import reveals_nothing


class _AgreedForm(forms.Form):
    """What the page listed. If more is at stake by now, the guard asks again."""

    also = forms.ModelMultipleChoiceField(Study.objects.all(), required=False)
    job = forms.ModelMultipleChoiceField(Job.objects.all(), required=False)


class BlindMiddleware(MiddlewareMixin):
    """Shows the choice in place of any page that the guard refused."""

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not isinstance(error, blinding.Blind):
            return None
        return _choice(request, error.cost, request.get_full_path(), status=403)


@researchers
@reveals_nothing
def unblind(request: HttpRequest, study_id: int) -> HttpResponse:
    study = get_object_or_404(Study, pk=study_id)
    if request.method == "POST":
        return _agree(request, study)
    if cost := blinding.cost_of(person(request), [study]):
        return _choice(request, cost, reverse("studies:detail", args=[study.pk]))
    return _choice(request, blinding.Cost([study], []), "")


@researchers
@require_POST
@reveals_nothing
def look(request: HttpRequest) -> HttpResponse:
    """The same, for keys that are in no study yet."""
    return _agree(request)


def _choice(
    request: HttpRequest, cost: blinding.Cost, onward: str, status: int = 200
) -> HttpResponse:
    user = person(request)
    rates = set(user.memberships.filter(active=True).values_list("study", flat=True))
    may_join = set(studies_for(user).exclude(state=Study.State.CLOSED).values_list("pk", flat=True))
    # The ones with the most at stake come first, and "Stay blind" leads to the first.
    studies = sorted(cost.studies, key=lambda each: (each.pk not in rates, each.pk not in may_join))
    context = {
        "studies": studies,
        "jobs": cost.jobs,
        "rates": rates,
        "may_join": may_join,
        "next": onward,
    }
    return render(request, "studies/unblind.html", context, status=status)


def _agree(request: HttpRequest, *named: Study) -> HttpResponse:
    agreed = valid_data(_AgreedForm(request.POST))
    blinding.unblind(person(request), [*named, *agreed["also"]], agreed["job"])
    target = request.POST.get("next", "")
    if target.startswith("/") and url_has_allowed_host_and_scheme(target, allowed_hosts=None):
        return redirect(target)
    return redirect("studies:detail", named[0].pk) if named else redirect("runs:list")
