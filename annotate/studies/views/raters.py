"""The page of a study's raters."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from annotate.accounts.access import admins, person, researchers_read_admins_write
from annotate.studies import exposure, members
from annotate.studies.forms import RatersForm
from annotate.studies.models import Look, Study
from annotate.studies.shared_keys import SharedKeys
from annotate.web.forms import posted
from annotate.web.reveals import reveals_nothing


@researchers_read_admins_write
@reveals_nothing
def raters(request: HttpRequest, study_id: int) -> HttpResponse:
    study = get_object_or_404(Study, pk=study_id)
    form = RatersForm(posted(request), study=study)
    if form.is_valid():
        added = members.add_members(study, form.cleaned_data["users"], person(request))
        messages.success(request, f"Added {', '.join(str(member.user) for member in added)}.")
        return redirect("studies:raters", study.pk)
    unblinded = dict(study.unblindings.values_list("user_id", "at"))
    by_name = study.members.select_related("user").order_by("user__username")
    looks = Look.objects.filter(job__in=SharedKeys(study).twins, agreed=False)
    by_script = dict(looks.values_list("user", "at"))
    withheld = exposure.withheld_counts(study)
    rows = [
        (one, unblinded.get(one.user_id), by_script.get(one.user_id), withheld[one.user.username])
        for one in by_name
    ]
    return render(request, "studies/raters.html", {"study": study, "form": form, "rows": rows})


@admins
@require_POST
@reveals_nothing
def remove(request: HttpRequest, study_id: int, member_id: int) -> HttpResponse:
    study = get_object_or_404(Study, pk=study_id)
    members.remove_member(get_object_or_404(study.members, pk=member_id), person(request))
    return redirect("studies:raters", study.pk)
