"""Who came by a study's links, and how they did. It names no key, so a blind admin may read it."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import astuple, dataclass, fields
from datetime import datetime

from django.db.models import Count, Max

from annotate.crowd import joining
from annotate.crowd.models import Identity, Participant, Stage
from annotate.studies.carelessness import signs_of_carelessness
from annotate.studies.models import Annotation, Assignment, Study
from annotate.web.spreadsheet import csv_chunks

FLAGS = {
    "idle": "Idle: place not kept",
    "few_keys": "Fewer keys than asked",
    "many_skips": "Skipped more than answered",
    "failed_check": "Failed a check",
    "excluded": "Excluded",
    "practice_score": "Low first practice score",
    "median_seconds": "Very fast",
    "blanket_share": "One pattern over all rows",
    "no_pattern_share": "Often no pattern",
}
_NUMERAL = re.compile(r"(?![1-9]\d{0,10}\Z)[\d.][\d.eE+-]*")
"""An id or a code that a spreadsheet would change: 007, 12e4, 1-2, or one of many digits."""


@dataclass(frozen=True, slots=True)
class Entry:
    """One participant, for admins only."""

    participant_id: str
    """Their id on Prolific or its like."""
    stage: str
    code: str
    minutes: float | None
    """From their consent to their ending or, with none, to their last step."""
    active_minutes: float
    """On the labelling screen, practice included."""
    answered: int
    skipped: int
    screening_score: float | None
    """Of their last try."""
    tries: int
    checks_passed: int
    checks_failed: int
    flags: list[str]
    consented: bool
    joined_at: datetime
    ended_at: datetime | None
    username: str
    pseudonym: str
    link_name: str
    link: int
    user: int | None
    id: int

    @property
    def stage_label(self) -> str:
        return Stage(self.stage).label

    @property
    def flag_labels(self) -> list[str]:
        return [FLAGS.get(flag, flag) for flag in self.flags]


def roster(study: Study) -> list[Entry]:
    """In the order in which they came."""
    everyone = list(
        Participant.objects.filter(link__study=study).select_related("link", "member__user")
    )
    if not everyone:
        return []
    ids = dict(Identity.objects.filter(study=study).values_list("participant", "external_id"))
    idle = {one.pk for link in study.links.all() for one in joining.idle(link)}
    signs = {one.user: one.flags for one in signs_of_carelessness(study)}
    turns = Assignment.objects.filter(member__participant__link__study=study)
    by_state = (
        turns.filter(task__practice=None).values_list("member", "state").annotate(Count("id"))
    )
    counts = Counter({(member, state): count for member, state, count in by_state})
    seconds = _active_seconds(study)

    def entry(one: Participant) -> Entry:
        member, number = one.member, one.member_id or 0
        answered = counts[number, Assignment.State.SUBMITTED]
        skipped = counts[number, Assignment.State.SKIPPED]
        stands_out = {
            "idle": one.pk in idle,
            "few_keys": one.stage == Stage.FINISHED and answered < one.link.keys,
            "many_skips": skipped > answered,
            "failed_check": not all(one.checks_passed),
            "excluded": member is not None and member.excluded,
        }
        flags = [name for name, flagged in stands_out.items() if flagged]
        return Entry(
            participant_id=ids.get(one.pk, ""),
            stage=one.stage,
            code=one.code,
            minutes=minutes_taken(one),
            active_minutes=round(seconds.get(number, 0) / 60, 1),
            answered=answered,
            skipped=skipped,
            screening_score=one.screening_scores[-1] if one.screening_scores else None,
            tries=len(one.screening_scores),
            checks_passed=one.checks_passed.count(True),
            checks_failed=one.checks_passed.count(False),
            flags=flags + (signs[member.user_id] if member else []),
            consented=one.consented,
            joined_at=one.joined_at,
            ended_at=one.ended_at,
            username=member.user.username if member else "",
            pseudonym=member.pseudonym if member else "",
            link_name=one.link.name,
            link=one.link_id,
            user=member.user_id if member else None,
            id=one.pk,
        )

    return list(map(entry, everyone))


def minutes_taken(participant: Participant) -> float | None:
    if participant.stage in (Stage.DECLINED, Stage.ERASED):
        return None
    # Someone who walked away is given their ending later, when another needs the place.
    last = participant.ended_at if participant.code else participant.active_at
    return round(((last or participant.active_at) - participant.joined_at).total_seconds() / 60, 1)


def payment_list(study: Study) -> Iterator[bytes]:
    """CSV, without those whose data is erased."""
    columns = [field.name for field in fields(Entry)][: -len(("link", "user", "id"))]
    entries = [entry for entry in roster(study) if entry.stage != Stage.ERASED]
    return csv_chunks(columns, (map(_cell, astuple(one)[: len(columns)]) for one in entries))


def _cell(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat(timespec="seconds")
    if isinstance(value, str) and _NUMERAL.fullmatch(value):
        return f"'{value}"
    return " ".join(value) if isinstance(value, list) else value


def _active_seconds(study: Study) -> dict[int, float]:
    """Member id → seconds. A revision's time includes that of the submissions before it."""
    timed = Annotation.objects.filter(
        assignment__member__participant__link__study=study, active_seconds__isnull=False
    )
    totals: dict[int, float] = {}
    turns = timed.values_list("assignment__member", "assignment").annotate(Max("active_seconds"))
    for member, _, seconds in turns.order_by():
        totals[member] = totals.get(member, 0) + seconds
    return totals
