"""Who changed a study, and when: recording it, and reading it back."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from operator import attrgetter
from typing import Any

from annotate.accounts.access import person
from annotate.accounts.models import User
from annotate.studies import blinding
from annotate.studies.models import Adjudication, Event, Exclusion, Study
from annotate.studies.shared_keys import Place
from annotate.web.reveals import AnyRequest

Action = Event.Action
Changes = Mapping[str, tuple[Any, Any]]
"""A setting's name → its old and its new value."""

_STATES = {"open": "Reopened the study.", "paused": "Paused the study."}


@dataclass(frozen=True, slots=True)
class Entry:
    at: datetime
    by: str | None
    """A user name. None for the command line, and where release 1 kept no record."""
    action: str
    summary: str
    id: int | None = None
    """Its `Event`'s, if it is one."""
    rater: str | None = None
    exclusion: int | None = None
    reason: str | None = None
    keys: list[list[int]] | None = None
    runs: list[int] | None = None
    """The run of each of `keys`."""
    hidden: bool = False
    """Its keys or its reason are kept from this reader."""

    @property
    def places(self) -> list[tuple[int, list[int]]]:
        return list(zip(self.runs or (), self.keys or (), strict=True))


@dataclass(frozen=True, slots=True)
class ShownExclusion:
    id: int
    user: int | None
    username: str | None
    key: list[int] | None
    """Its layer and index."""
    run: int | None
    """The key's."""
    reason: str | None
    hidden: bool
    by: str
    at: datetime
    seen_results: bool
    undone_by: str | None
    undone_at: datetime | None


def record(study: Study, by: User | None, action: Action, summary: str, **about: Any) -> Event:
    """Call it in the transaction that makes the change. `about` are more fields of `Event`."""
    return study.events.create(by=by, action=action, summary=summary, **about)


def written_places(study: Study, places: Iterable[Place]) -> list[list[int]]:
    """For `Event.keys`. A run is given by its place in the study, which an archive keeps."""
    sources = {run.pk: [number] if number else [] for number, run in enumerate(study.runs)}
    return sorted([layer, index, *sources[run]] for run, layer, index in places)


def read_places(study: Study, keys: Iterable[Sequence[int]]) -> list[Place]:
    return [(study.runs[key[2] if key[2:] else 0].pk, key[0], key[1]) for key in keys]


def record_settings(study: Study, by: User | None, changes: Changes) -> None:
    if changes:
        summary = " ".join(_change(name, *changes[name]) for name in sorted(changes))
        record(study, by, Action.SETTINGS, summary, changes=changes)


def reads_blind(request: AnyRequest, study: Study) -> bool:
    """Whether seeing the study's keys or results would cost the reader anything."""
    return not blinding.has_seen(person(request), study) or blinding.hiding(request, study)


def shown_exclusion(exclusion: Exclusion, reader: User, *, blind: bool) -> ShownExclusion:
    hidden = blind and not _harmless(exclusion, reader)
    rater = exclusion.member.user if exclusion.member else None
    key = exclusion.task.key if exclusion.task and not hidden else None
    return ShownExclusion(
        id=exclusion.pk,
        user=rater.pk if rater else None,
        username=rater.username if rater else None,
        key=[key.layer, key.index] if key and key.index is not None else None,
        run=key.run_id if key else None,
        reason=None if hidden else exclusion.reason,
        hidden=hidden,
        by=exclusion.by.username,
        at=exclusion.at,
        seen_results=exclusion.seen_results,
        undone_by=exclusion.undone_by.username if exclusion.undone_by else None,
        undone_at=exclusion.undone_at,
    )


def study_history(study: Study, reader: User, *, blind: bool) -> list[Entry]:
    """The newest first. A `blind` reader gets every entry, less what would unblind them."""
    of_exclusion = ("member__user", "task__key", "by", "undone_by")
    related = ("by", "member__user", *(f"exclusion__{name}" for name in of_exclusion))
    events = list(study.events.select_related(*related))
    recorded = [_entry(event, reader, blind) for event in events]
    entries = [*_before_records(study, events), *recorded, *_kept_elsewhere(study)]
    return sorted(entries, key=attrgetter("at"))[::-1]


def _harmless(exclusion: Exclusion, reader: User) -> bool:
    """Whether its key and its reason, which can speak of any result, tell `reader` nothing new."""
    own = exclusion.by_id == reader.pk
    if exclusion.member_id:
        return own or not exclusion.seen_results
    # Whoever takes keys back excludes some without naming them, and may have labelled those.
    return own and Event.objects.filter(exclusion=exclusion, action=Action.EXCLUDED).exists()


def _entry(event: Event, reader: User, blind: bool) -> Entry:
    places, reason, hidden = read_places(event.study, event.keys), None, blind and bool(event.keys)
    keys, runs = [key for _, *key in places], [run for run, *_ in places]
    if event.exclusion:
        shown = shown_exclusion(event.exclusion, reader, blind=blind)
        keys, runs = ([shown.key], [shown.run]) if shown.key and shown.run else ([], [])
        hidden = shown.hidden
        reason = shown.reason if event.action == Action.EXCLUDED else None
    return Entry(
        at=event.at,
        by=event.by.username if event.by else None,
        action=event.action,
        summary=event.summary,
        id=event.pk,
        rater=event.member.user.username if event.member else None,
        exclusion=event.exclusion_id,
        reason=reason,
        keys=None if hidden else keys or None,
        runs=None if hidden else runs or None,
        hidden=hidden,
    )


def _before_records(study: Study, events: list[Event]) -> Iterator[Entry]:
    """A study from release 1 has dates for these, and no more."""
    if not any(event.action == Action.CREATED for event in events):
        yield Entry(study.created_at, None, Action.CREATED.value, "Made the study.")
    known = {event.changes["guideline"][1] for event in events if "guideline" in event.changes}
    for version, at in study.guidelines.filter(version__gt=1).values_list("version", "created_at"):
        if version not in known:
            yield Entry(at, None, Action.GUIDELINE.value, guideline_summary(version))


def guideline_summary(version: int) -> str:
    return f"Saved version {version} of the guideline."


def _kept_elsewhere(study: Study) -> Iterator[Entry]:
    for by, at in study.unblindings.values_list("user__username", "at"):
        yield Entry(at, by, "unblinded", "Was unblinded.")
    finals = Adjudication.objects.filter(task__study=study)
    for by, at in finals.values_list("user__username", "created_at"):
        yield Entry(at, by, "adjudicated", "Recorded a key’s final answer.")


def _change(name: str, old: Any, new: Any) -> str:
    if name == "name":
        return f"Renamed the study from “{old}” to “{new}”."
    if name == "state":
        return _STATES.get(new, "Closed the study.")
    if name == "archived":
        return "Archived the study." if new else "Restored the study from the archive."
    field: Any = Study._meta.get_field(name)
    if isinstance(new, bool):
        return f"Turned {'on' if new else 'off'} “{field.verbose_name}”."
    if name.endswith("_share"):
        old, new = (f"{share * 100:g}%" for share in (old, new))
    return f"Changed “{field.verbose_name}” from {old} to {new}."
