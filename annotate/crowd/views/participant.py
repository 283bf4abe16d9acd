"""What a participant sees before, between and after their keys."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from django import forms
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.encoding import iri_to_uri
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt, csrf_protect

from annotate.accounts.secrets import digest, new_secret
from annotate.crowd import joining, stages
from annotate.crowd.links import has_practice
from annotate.crowd.models import Participant, Stage, StudyLink
from annotate.crowd.quiz import Question
from annotate.crowd.rate_limit import is_too_many
from annotate.studies.guidelines import current_guideline
from annotate.web.errors import Conflict
from annotate.web.forms import posted, valid_data
from annotate.web.reveals import reveals_nothing
from mining.errors import UserError

_SECRET = "return_secret"
_JUST_ENDED = timedelta(minutes=1)
_AT_WORK = (Stage.PRACTICE, Stage.KEYS)


class ConsentForm(forms.Form):
    answer = forms.ChoiceField(choices=[("agree", "agree"), ("decline", "decline")])
    secret = forms.RegexField(r"^[A-Za-z0-9_-]{43}\Z")
    text_digest = forms.CharField(max_length=64)


class StepForm(forms.Form):
    def __init__(self, data: Any, questions: Sequence[Question]) -> None:
        super().__init__(data, label_suffix="")
        for number, question in enumerate(questions):
            self.fields[f"question-{number}"] = forms.TypedChoiceField(
                label=question.text,
                choices=list(enumerate(question.choices)),
                coerce=int,
                widget=forms.RadioSelect,
            )


@login_not_required
@csrf_exempt
@never_cache
@reveals_nothing
def arrive(request: HttpRequest, secret: str) -> HttpResponse:
    """Only a POST takes a place, so a link preview takes none."""
    # Sites add options of their own, which must not be pointed out as mistakes.
    options = {name: request.GET.get(name, "") for name in request.GET}
    link = StudyLink.objects.select_related("study").filter(secret=secret).first()
    if is_too_many(request, link):
        return _slow_down(request)
    if link is None:
        return _refusal(
            request, "Keylore does not know this link. Check that all of it was copied."
        )
    given = options.get(link.id_parameter, "").strip()
    if (known := joining.with_secret(request.session.get(_SECRET, ""))) and _is(known, link, given):
        # Before the CSRF check, since joining has outdated the form in their other tab.
        return _onwards(request, known)
    return _newcomer(request, link, given)


@csrf_protect
def _newcomer(request: HttpRequest, link: StudyLink, given: str) -> HttpResponse:
    try:
        if _has_an_account(request) and request.method != "POST":
            return _consent(request, link)
        external_id = joining.checked_id(link, given)
        if request.method != "POST":
            joining.refuse_newcomer(link, external_id)
            return _consent(request, link)
        _refuse_an_account(request)
        data = valid_data(ConsentForm(request.POST))
        agrees = data.pop("answer") == "agree"
        participant = joining.answer_consent(link, external_id, agrees=agrees, **data)
        return _let_in(request, participant, data["secret"])
    except UserError as error:
        return _refusal(request, error, 409 if isinstance(error, Conflict) else 400)


@login_not_required
@never_cache
@reveals_nothing
def come_back(request: HttpRequest, secret: str) -> HttpResponse:
    participant = joining.with_secret(secret)
    if is_too_many(request, participant.link if participant else None):
        return _slow_down(request)
    if participant is None:
        reason = "This return address is unknown, or has been replaced. Ask the researcher for one."
        return _refusal(request, reason)
    if participant.member is None:
        return _ending(request, participant)
    if request.method != "POST":
        return render(request, "crowd/return.html", {"study": participant.link.study})
    try:
        _refuse_an_account(request)
        return _let_in(request, participant, secret)
    except UserError as error:
        return _refusal(request, error, 409)


@never_cache
@reveals_nothing
def way(request: HttpRequest) -> HttpResponse:
    """One address for every stage, which shows the next step."""
    own = Participant.objects.filter(member__user=request.user.pk)
    participant = own.select_related("link__study", "member").first()
    if participant is None:
        raise Http404
    if participant.has_ended:
        return _ending(request, participant)
    study, stopped = participant.link.study, stages.is_stopped(participant)
    step = stages.step_of(participant)
    if request.method == "POST" and request.POST.get("step") != step:
        return redirect("crowd:way")
    form = StepForm(posted(request), stages.questions_at(participant))
    if form.is_valid():
        stages.go_on(participant, step, list(form.cleaned_data.values()))
        at_work = participant.stage in _AT_WORK
        return redirect("labelling:screen", study.pk) if at_work else redirect("crowd:way")
    secret = request.session.get(_SECRET)
    context = {
        "study": study,
        "link": participant.link,
        "stage": "stopped" if stopped else participant.stage,
        "step": step,
        "form": form,
        "guideline": current_guideline(study),
        "practice": has_practice(study),
        "answered": stages.answered(participant),
        "scores": participant.screening_scores,
        "address": secret and joining.return_address(secret, request),
    }
    return render(request, "crowd/way.html", context)


def _is(participant: Participant, link: StudyLink, given: str) -> bool:
    """Whether the visitor is this participant, and not the next person at their computer."""
    own = participant.identity.external_id.lower()
    return participant.link.study_id == link.study_id and given.lower() in ("", own)


def _has_an_account(request: HttpRequest) -> bool:
    return request.user.is_authenticated and not getattr(request.user, "is_participant", False)


def _refuse_an_account(request: HttpRequest) -> None:
    if _has_an_account(request):
        raise Conflict(
            f"You are signed in as {request.user}. To take part, open the link in a private window."
        )


def _consent(request: HttpRequest, link: StudyLink) -> HttpResponse:
    context = {
        "link": link,
        "secret": new_secret(),
        "text_digest": digest(link.consent),
        "preview": _has_an_account(request),
    }
    return render(request, "crowd/consent.html", context)


def _let_in(request: HttpRequest, participant: Participant, secret: str) -> HttpResponse:
    if participant.member is None:
        request.session.flush()
    elif participant.member.user.is_active:
        login(request, participant.member.user, "django.contrib.auth.backends.ModelBackend")
    else:
        raise Conflict("An admin has ended your access to this study.")
    request.session[_SECRET] = secret
    return _onwards(request, participant)


def _onwards(request: HttpRequest, participant: Participant) -> HttpResponse:
    if participant.member and participant.member.user_id == request.user.pk:
        return redirect("crowd:way")
    return redirect("crowd:return", request.session[_SECRET])


def _ending(request: HttpRequest, participant: Participant) -> HttpResponse:
    onward = participant.code and participant.link.redirect_url.replace("{code}", participant.code)
    context = {"participant": participant, "study": participant.link.study, "onward": onward}
    response = render(request, "crowd/ending.html", context)
    # Not a 302: after a form, the site's `form-action` policy would stop one that leaves the site.
    # And only at first, so that someone who comes back for their code can read it.
    if onward and participant.ended_at and timezone.now() - participant.ended_at < _JUST_ENDED:
        response["Refresh"] = f"3; url={iri_to_uri(onward)}"
    return response


def _refusal(request: HttpRequest, reason: object, status: int = 404) -> HttpResponse:
    return render(request, "crowd/refusal.html", {"reason": reason}, status=status)


def _slow_down(request: HttpRequest) -> HttpResponse:
    response = _refusal(request, "Too many people are arriving at once. Reload in a minute.", 429)
    response["Retry-After"] = "60"
    return response
