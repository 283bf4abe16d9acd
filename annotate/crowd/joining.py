"""Coming in by a study's link, and coming back.

A participant has no password. Their session lets them in, and so does the secret in their return
address. Their id never does: it is only what gives one person one place.
"""

import re
from datetime import timedelta
from itertools import count

from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone
from django.utils.crypto import get_random_string

from annotate.accounts.links import full_address
from annotate.accounts.models import User
from annotate.accounts.secrets import digest, new_secret
from annotate.crowd import stages
from annotate.crowd.models import ENDINGS, MAX_ID, Identity, Participant, Stage, StudyLink
from annotate.studies.locks import lock_study
from annotate.studies.members import add_members
from annotate.studies.models import Study
from annotate.web.errors import Conflict
from annotate.web.reveals import AnyRequest
from mining.errors import UserError

_ID = re.compile(rf"[A-Za-z0-9_.@+=-]{{1,{MAX_ID}}}")
_CLOSED = {
    "withdrawn": "This link has been withdrawn, and takes nobody new.",
    "expired": "This link has expired, and takes nobody new.",
    Study.State.PAUSED: "The study is paused. Try again later.",
    Study.State.CLOSED: "The study is closed.",
}


def checked_id(link: StudyLink, given: str) -> str:
    if not link.id_parameter:
        return ""
    if not _ID.fullmatch(given := given.strip()):
        raise UserError(
            f"This address lacks your participant id ({link.id_parameter}), or has something else "
            "in its place. Open the study from the site that sent you here."
        )
    return given


def with_secret(secret: str) -> Participant | None:
    found = Participant.objects.filter(identity__return_digest=digest(secret))
    return found.select_related("link__study", "member__user", "identity").first()


def refuse_newcomer(link: StudyLink, external_id: str) -> None:
    """Raise if they could not join now."""
    known = Identity.objects.filter(study=link.study_id, external_id__iexact=external_id)
    if external_id and known.exists():
        raise Conflict(
            "This participant id has already been used in this study. To carry on, open the "
            "return address that you were given, or ask the researcher for a new one."
        )
    if reason := _CLOSED.get(link.state) or _CLOSED.get(link.study.state):
        raise Conflict(reason)
    if link.participants.exclude(place=None).count() >= link.places and not idle(link).exists():
        raise Conflict("Every place in this study is taken. Thank you for your interest.")


def idle(link: StudyLink) -> QuerySet[Participant]:
    """Those who stopped midway, and whose places are no longer kept. The longest gone first."""
    now = timezone.now()
    since = now - timedelta(minutes=link.idle_minutes)
    # A pause keeps everyone from their work, so the time starts anew when it ends.
    reopened = link.study.events.filter(at__gt=since, changes__state__1=Study.State.OPEN.value)
    if link.study.state == Study.State.PAUSED or reopened.exists():
        return link.participants.none()
    stopped = link.participants.filter(active_at__lt=since).exclude(stage__in=ENDINGS)
    # Saving a draft renews a reservation, so someone who is slow at one key is not among them.
    return stopped.exclude(member__assignments__reserved_until__gt=now).order_by("active_at")


@transaction.atomic
def answer_consent(
    link: StudyLink, external_id: str, secret: str, *, agrees: bool, text_digest: str
) -> Participant:
    """Record the answer and, if they agree, give them a place.

    `secret` came with the form and becomes that of their return address, so a form that is sent
    twice finds the participant that it made.
    """
    study = lock_study(link.study)
    if earlier := with_secret(secret):
        return earlier
    link = study.links.get(pk=link.pk)
    refuse_newcomer(link, external_id)
    if text_digest != digest(link.consent):
        raise Conflict("The consent text changed while you read it. Open the link again.")
    participant = Participant(link=link, consented=agrees, stage=Stage.GUIDELINE)
    if agrees:
        participant.place = _free_place(link)
        name = f"participant-{get_random_string(10, 'abcdefghjkmnpqrstuvwxyz23456789')}"
        user = User.objects.create_user(name, is_participant=True)
        [participant.member] = add_members(study, [user], user)
        participant.save()
    else:
        stages.end(participant, Stage.DECLINED)
    Identity.objects.create(
        participant=participant, study=study, external_id=external_id, return_digest=digest(secret)
    )
    return participant


@transaction.atomic
def renew_return_secret(participant: Participant) -> str:
    """For someone who has lost theirs. The old one, and every session, stops working."""
    lock_study(participant.link.study)
    secret = new_secret()
    if not Identity.objects.filter(participant=participant).update(return_digest=digest(secret)):
        raise Conflict("This participant’s data has been erased, so there is nothing to return to.")
    if participant.member:
        # A session is tied to the password, and each unusable one is different.
        participant.member.user.set_unusable_password()
        participant.member.user.save(update_fields=["password"])
    return secret


def return_address(secret: str, request: AnyRequest) -> str:
    return full_address(reverse("crowd:return", args=[secret]), request.build_absolute_uri("/"))


def _free_place(link: StudyLink) -> int:
    taken = set(link.participants.exclude(place=None).values_list("place", flat=True))
    if len(taken) >= link.places:
        if (gone := idle(link).first()) is None:
            raise Conflict("The last place has just been taken.")
        taken.remove(gone.place)
        stages.end(gone, Stage.WALKED_AWAY)
    return next(place for place in count(1) if place not in taken)
