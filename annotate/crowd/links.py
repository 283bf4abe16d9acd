"""Making, changing and withdrawing a study's links."""

from math import isnan
from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import URLValidator
from django.db import transaction
from django.urls import reverse
from django.utils import timezone

from annotate.accounts.links import full_address
from annotate.accounts.models import User
from annotate.accounts.secrets import new_secret
from annotate.crowd.models import CODES, StudyLink
from annotate.crowd.quiz import read_quiz
from annotate.studies.history import Action, record
from annotate.studies.locks import lock_study
from annotate.studies.models import Study
from annotate.web.errors import Conflict
from annotate.web.reveals import AnyRequest
from mining.errors import UserError

TERMS = ("id_parameter", "consent", "keys", "pass_mark", "quiz", "checks", "checks_to_fail")
"""Fixed once someone has answered, so that the link is the record of what they met."""
SETTINGS = ("name", "places", "expires_at", "idle_minutes", *TERMS, *CODES.values(), "redirect_url")
_PROLIFIC = "PROLIFIC_PID"


@transaction.atomic
def make_link(study: Study, by: User, **settings: Any) -> StudyLink:
    link = StudyLink(study=lock_study(study), secret=new_secret(), **_tidy(settings))
    _check(link, set(SETTINGS))
    link.save()
    record(study, by, Action.SETTINGS, f"Made the link “{link}”. Places: {link.places:,}.")
    return link


@transaction.atomic
def change_link(link: StudyLink, by: User, **settings: Any) -> StudyLink:
    study = lock_study(link.study)
    link = study.links.get(pk=link.pk)
    changed = {name: new for name, new in _tidy(settings).items() if getattr(link, name) != new}
    if (fixed := [name for name in TERMS if name in changed]) and link.participants.exists():
        raise Conflict(
            f"People have come by this link, so its {_names(fixed)} can no longer change. "
            "Make another link."
        )
    for name, value in changed.items():
        setattr(link, name, value)
    _check(link, set(changed))
    if (taken := link.participants.exclude(place=None).count()) > link.places:
        raise Conflict(f"{taken:,} places are taken, so the link cannot have fewer.")
    if changed:
        link.save()
        record(study, by, Action.SETTINGS, f"Changed the link “{link}”: {_names(list(changed))}.")
    return link


@transaction.atomic
def withdraw_link(link: StudyLink, by: User) -> None:
    """Nobody else can join. Those who have begun can finish."""
    lock_study(link.study)
    if StudyLink.objects.filter(pk=link.pk, withdrawn_at=None).update(withdrawn_at=timezone.now()):
        record(link.study, by, Action.SETTINGS, f"Withdrew the link “{link}”.")


def address_of(link: StudyLink, request: AnyRequest) -> str | None:
    """What to hand out. For Prolific it has the placeholder that Prolific fills in."""
    if link.withdrawn_at or not link.secret:
        return None
    path = reverse("crowd:arrive", args=[link.secret])
    if name := link.id_parameter:
        path += f"?{name}=" + ("{{%PROLIFIC_PID%}}" if name == _PROLIFIC else "")
    return full_address(path, request.build_absolute_uri("/"))


def has_practice(study: Study) -> bool:
    return study.practice and study.practice_keys.filter(active=True).exists()


def _tidy(settings: dict[str, Any]) -> dict[str, Any]:
    """A browser sends line ends of its own, which are no change."""
    return {
        name: value.replace("\r\n", "\n").strip() if isinstance(value, str) else value
        for name, value in settings.items()
    }


def _names(fields: list[str]) -> str:
    found: list[Any] = [StudyLink._meta.get_field(name) for name in fields]
    return ", ".join(f"“{field.verbose_name}”" for field in found)


def _check(link: StudyLink, changed: set[str]) -> None:
    if "expires_at" in changed and link.expires_at <= timezone.now():
        raise UserError("The expiry has passed. Give a later one, or withdraw the link.")
    if link.checks > link.keys:
        raise UserError("There can be no more attention checks than keys for each person.")
    if [getattr(link, name) for name in CODES.values()].count(link.completion_code) > 1:
        raise UserError("The code for finishing must differ from the others, which give it away.")
    if link.redirect_url:
        try:
            URLValidator(["http", "https"])(link.redirect_url.replace("{code}", "CODE"))
        except ValidationError as error:
            raise UserError("The address to send people to must be a whole web address.") from error
        # Otherwise someone who declines would be sent on with the code for finishing.
        if "{code}" not in link.redirect_url:
            raise UserError("Put {code} in the address to send people to, where their code goes.")
    if changed & {"pass_mark", "quiz"}:
        _check_screening(link)


def _check_screening(link: StudyLink) -> None:
    questions = read_quiz(link.quiz)
    if link.pass_mark is None:
        if questions:
            raise UserError("Screening questions need a pass mark.")
    elif isnan(link.pass_mark):
        raise UserError("The pass mark must be a number.")
    elif not questions and not has_practice(link.study):
        raise UserError(
            "This study has no practice to screen by. Write screening questions, or leave the "
            "pass mark empty."
        )
