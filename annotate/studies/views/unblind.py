"""The page where a rater gives up being blind, on purpose."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.deprecation import MiddlewareMixin
from django.utils.http import url_has_allowed_host_and_scheme

from annotate.accounts.access import person, researchers
from annotate.studies import blinding
from annotate.studies.models import Study
from annotate.web.reveals import reveals_nothing


class BlindMiddleware(MiddlewareMixin):
    """Shows the choice in place of any page that a blind rater was refused."""

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not isinstance(error, blinding.Blind):
            return None
        context = {"studies": error.studies, "next": request.get_full_path()}
        return render(request, "studies/unblind.html", context, status=403)


@researchers
@reveals_nothing
def unblind(request: HttpRequest, study_id: int) -> HttpResponse:
    study = get_object_or_404(Study, pk=study_id)
    if request.method != "POST":
        return render(request, "studies/unblind.html", {"studies": [study]})
    also = request.POST.getlist("also")
    others = [each for each in Study.objects.exclude(pk=study_id) if str(each.pk) in also]
    blinding.unblind(person(request), [study, *others])
    target = request.POST.get("next", "")
    if target.startswith("/") and url_has_allowed_host_and_scheme(target, allowed_hosts=None):
        return redirect(target)
    return redirect("studies:detail", study.pk)
