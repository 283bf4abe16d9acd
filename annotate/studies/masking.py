"""Keeping participants' ids out of typed text, which researchers read and exports publish."""

import re
from collections.abc import Iterable

from annotate.studies.models import Member, Study

MASK = "[id]"
_SHORTEST = 8
"""A shorter id, or one of letters alone, cannot be told from a number or a word."""


def ids_in(study: Study) -> list[str]:
    return _telling(study.links.values_list("participants__identity__external_id", flat=True))


def ids_of(member: Member) -> list[str]:
    """Their own, if they came with one. People from Prolific are used to signing with it."""
    if not member.user.is_participant:
        return []
    own = Member.objects.filter(pk=member.pk)
    return _telling(own.values_list("participant__identity__external_id", flat=True))


def masked(text: str, ids: Iterable[str]) -> str:
    for one in ids:
        if one.lower() in text.lower():
            text = re.sub(re.escape(one), MASK, text, flags=re.IGNORECASE)
    return text


def _telling(ids: Iterable[str | None]) -> list[str]:
    """The longest first, since one id can be part of another."""
    found = [one for one in ids if one and len(one) >= _SHORTEST and not one.isalpha()]
    return sorted(found, key=len, reverse=True)
