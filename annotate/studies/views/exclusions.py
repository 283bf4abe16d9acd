"""The page for spotting a careless rater, excluding a rater or a key, and undoing that."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from annotate.accounts.access import admins, person, researchers_read_admins_write
from annotate.accounts.models import User
from annotate.studies import blinding, carelessness, exclusions
from annotate.studies.history import reads_blind, shown_exclusion
from annotate.studies.models import Study
from annotate.studies.source_fields import key_name, offer_sources
from annotate.web.forms import errors_on, posted
from annotate.web.paging import page_of
from annotate.web.reveals import reveals_nothing


class ReasonForm(forms.Form):
    reason = forms.CharField(
        max_length=exclusions.MAX_REASON,
        help_text="It goes into the methods text and the exports, so name nobody in it.",
    )


class RaterExclusionForm(ReasonForm):
    user = forms.ModelChoiceField(User.objects.none(), label="Rater", empty_label="Choose one")
    field_order = ["user"]


class KeyExclusionForm(ReasonForm):
    key = forms.RegexField(
        r"^\d{1,9}\s*:\s*\d{1,9}$",
        strip=True,
        help_text="Its layer and index, such as 9:652.",
        error_messages={"invalid": "Write one key as its layer and index, such as 9:652."},
    )
    field_order = ["key"]


@researchers_read_admins_write
@reveals_nothing
def listing(request: HttpRequest, study_id: int) -> HttpResponse:
    study, user = get_object_or_404(Study, pk=study_id), person(request)
    of_key, initial = "key" in request.POST, request.GET.dict()
    key_form = KeyExclusionForm(request.POST if of_key else None, initial=initial, auto_id="key_%s")
    offer_sources(key_form, study)
    rater_form = RaterExclusionForm(None if of_key else posted(request), initial=initial)
    raters = User.objects.filter(pk__in=study.members.values("user"))
    rater_form.fields["user"].queryset = raters  # type: ignore[attr-defined]
    if rater_form.is_valid():
        with errors_on(rater_form):
            made = rater_form.cleaned_data
            exclusions.exclude_rater(study, made["user"], made["reason"], user)
            return _done(request, study, f"{made['user']} is excluded. You can undo it below.")
    if key_form.is_valid():
        with errors_on(key_form):
            layer, index = map(int, key_form.cleaned_data["key"].split(":"))
            reason, run = key_form.cleaned_data["reason"], key_form.cleaned_data.get("run")
            exclusions.exclude_key(study, (layer, index), reason, user, run)
            name = key_name(study, run, (layer, index))
            return _done(request, study, f"{name} is excluded. You can undo it below.")
    page, blind = page_of(request, exclusions.all_exclusions(study)), reads_blind(request, study)
    context = {
        "study": study,
        "page": page,
        "rows": [shown_exclusion(each, user, blind=blind) for each in page],
        "rater_form": rater_form,
        "key_form": key_form,
        "unblinded": blinding.has_seen(user, study),
        "signs": carelessness.signs_of_carelessness(study) if user.is_admin else [],
        "flag_rules": carelessness.FLAG_RULES,
    }
    return render(request, "studies/exclusions.html", context)


@admins
@require_POST
@reveals_nothing
def undo(request: HttpRequest, study_id: int, exclusion_id: int) -> HttpResponse:
    study = get_object_or_404(Study, pk=study_id)
    exclusions.undo_exclusion(get_object_or_404(study.exclusions, pk=exclusion_id), person(request))
    return _done(request, study, "The exclusion is undone, and stays on record.")


def _done(request: HttpRequest, study: Study, message: str) -> HttpResponse:
    messages.success(request, message)
    return redirect("studies:exclusions", study.pk)
