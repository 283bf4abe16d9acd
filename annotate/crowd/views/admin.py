"""The admin's pages: a study's links, who came by them, payment and erasure."""

from collections import Counter

from django import forms
from django.contrib import messages
from django.db.models import Count
from django.forms import model_to_dict
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe

from annotate.accounts.access import admins, person
from annotate.crowd import erasure, joining, links, roster
from annotate.crowd.forms import LinkForm
from annotate.crowd.models import Participant, Stage, StudyLink
from annotate.studies.models import Study
from annotate.studies.progress import answer_counts
from annotate.web.forms import errors_on, option, posted
from annotate.web.paging import page_of
from annotate.web.reveals import reveals_nothing


@admins
@require_safe
@never_cache
@reveals_nothing
def crowd(request: HttpRequest, study_id: int) -> HttpResponse:
    study = get_object_or_404(Study, pk=study_id)
    everyone = roster.roster(study)
    sought = option(request, "find", forms.CharField(required=False, max_length=200)).lower()
    found = [
        one
        for one in everyone
        if sought in f"{one.participant_id} {one.username} {one.pseudonym}".lower()
    ]
    made = study.links.annotate(taken=Count("participants__place")).order_by("id")
    counted, wanted = answer_counts(study)
    stages = Counter(one.stage for one in everyone)
    context = {
        "study": study,
        "links": [(link, links.address_of(link, request)) for link in made],
        "answers_lacking": wanted - counted,
        "answers_on_offer": sum(
            (link.places - link.taken) * link.keys for link in made if link.state == "open"
        ),
        "stages": [(stage.label, stages[stage]) for stage in Stage if stages[stage]],
        "to_judge": sum(
            one.stage == Stage.FAILED_CHECKS and "excluded" not in one.flags for one in everyone
        ),
        "page": page_of(request, found),
        "sought": sought,
    }
    return render(request, "crowd/crowd.html", context)


@admins
@never_cache
@reveals_nothing
def new_link(request: HttpRequest, study_id: int) -> HttpResponse:
    study = get_object_or_404(Study, pk=study_id)
    # After a pilot, the next link is mostly the same.
    earlier = study.links.last()
    initial = model_to_dict(earlier, links.TERMS) if earlier else {}
    form = LinkForm(posted(request), initial=initial)
    if form.is_valid():
        with errors_on(form):
            links.make_link(study, person(request), **form.cleaned_data)
            messages.success(request, "The link is ready. Try it in a private window.")
            return redirect("crowd:crowd", study.pk)
    return render(request, "crowd/link.html", {"study": study, "form": form})


@admins
@never_cache
@reveals_nothing
def edit_link(request: HttpRequest, study_id: int, study_link_id: int) -> HttpResponse:
    link = get_object_or_404(StudyLink, study=study_id, pk=study_link_id)
    form = LinkForm(posted(request), instance=link)
    if form.is_valid():
        with errors_on(form):
            changes = {name: form.cleaned_data[name] for name in form.changed_data}
            links.change_link(link, person(request), **changes)
            messages.success(request, "The link is saved. Its address is the same.")
            return redirect("crowd:crowd", study_id)
    return render(request, "crowd/link.html", {"study": link.study, "form": form})


@admins
@require_POST
@reveals_nothing
def withdraw_link(request: HttpRequest, study_id: int, study_link_id: int) -> HttpResponse:
    link = get_object_or_404(StudyLink, study=study_id, pk=study_link_id)
    links.withdraw_link(link, person(request))
    messages.success(request, "Nobody else can join by that link. Those who have begun can finish.")
    return redirect("crowd:crowd", study_id)


@admins
@require_safe
@never_cache
@reveals_nothing
def payments(request: HttpRequest, study_id: int) -> StreamingHttpResponse:
    return payment_download(get_object_or_404(Study, pk=study_id))


def payment_download(study: Study) -> StreamingHttpResponse:
    headers = {"Content-Disposition": f'attachment; filename="study-{study.pk}-payments.csv"'}
    return StreamingHttpResponse(
        roster.payment_list(study), content_type="text/csv; charset=utf-8", headers=headers
    )


@admins
@require_POST
@never_cache
@reveals_nothing
def new_return_address(request: HttpRequest, study_id: int, participant_id: int) -> HttpResponse:
    participant = get_object_or_404(Participant, link__study=study_id, pk=participant_id)
    address = joining.return_address(joining.renew_return_secret(participant), request)
    context = {"study": participant.link.study, "participant": participant, "address": address}
    return render(request, "crowd/return_address.html", context)


@admins
@never_cache
@reveals_nothing
def erase(request: HttpRequest, study_id: int, participant_id: int) -> HttpResponse:
    participant = get_object_or_404(Participant, link__study=study_id, pk=participant_id)
    if request.method == "POST":
        erasure.erase(participant, person(request))
        messages.success(
            request, "Their data is erased. Earlier backups and exports still have it."
        )
        return redirect("crowd:crowd", study_id)
    context = {"study": participant.link.study, "participant": participant}
    return render(request, "crowd/erase.html", context)
