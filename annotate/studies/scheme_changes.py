"""Changing a study's scheme: freely until there is an answer, and then its wording alone."""

from collections.abc import Iterator, Mapping
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet

from annotate.accounts.models import User
from annotate.runs.models import Job
from annotate.scheme import Scheme
from annotate.studies.guidelines import guideline_under, save_guideline
from annotate.studies.history import Action, record, record_settings
from annotate.studies.locks import lock_study
from annotate.studies.models import Adjudication, Annotation, Event, Study
from annotate.studies.models.study import PATTERN_SETTINGS
from annotate.studies.practice_keys import fit_practice_keys
from annotate.studies.scheme_reading import read_scheme
from annotate.web.errors import Conflict

Place = tuple[str, str]
"""Where some words stand: among which alternatives, and for which of them."""

_FIXED = (
    "The study has answers, so only its wording can be corrected, and {}. To ask something else, "
    "make a new study from a copy of its design."
)


def is_answered(study: Study) -> bool:
    """Practice counts, and so does a model rater, which may be answering keys that are no tasks."""
    by_model = Q(model_answers__state="answered") | Q(rating_jobs__state__in=Job.ACTIVE)
    return (
        Annotation.objects.filter(assignment__task__study=study).exists()
        or Adjudication.objects.filter(task__study=study).exists()
        or study.members.filter(by_model, user__is_model=True).exists()
    )


@transaction.atomic
def change_scheme(
    study: Study, written: Mapping[str, Any], replaces: str | None = None, by: User | None = None
) -> Study:
    """`written` is as `read_scheme` takes it, and what it leaves out stays.

    `replaces` is the wording version that was edited. If it is given, it must still be the latest.
    """
    study = lock_study(study)
    old = study.scheme
    new = read_scheme(old.as_data() | dict(written))
    if new.as_data() == old.as_data():
        return study
    if replaces not in (None, old.wording_version):
        raise Conflict("Someone else has changed the scheme. Reload the page to see theirs.")
    changes = {"scheme": (old.as_data(), new.as_data())}
    if is_answered(study):
        _check_meaning(study, old, new)
        record(study, by, Action.WORDING, " ".join(corrections(old, new)), changes=changes)
    else:
        record(study, by, Action.SCHEME, "Changed the bases or the questions.", changes=changes)
    save_guideline(study, guideline_under(study, new), by=by)
    study.scheme = new
    if not new.asks_patterns:
        on = [name for name in PATTERN_SETTINGS if getattr(study, name)]
        vars(study).update(dict.fromkeys(on, False))
        record_settings(study, by, dict.fromkeys(on, (True, False)))
    study.save()
    if new.version != old.version:
        fit_practice_keys(study, old, by)
    return study


def wording_events(study: Study) -> QuerySet[Event]:
    """The corrections of the scheme that stands. One whose answers were erased can be replaced."""
    replaced = study.events.filter(action=Action.SCHEME).last()
    return study.events.filter(action=Action.WORDING, pk__gt=replaced.pk if replaced else 0)


def corrections(old: Scheme, new: Scheme) -> Iterator[str]:
    """A sentence for each piece of wording that differs."""
    before, after = _wording(old), _wording(new)
    for (among, name), words in after.items():
        if words != before[among, name]:
            yield f"Corrected the {among} “{name}” from “{before[among, name]}” to “{words}”."


def _wording(scheme: Scheme) -> dict[Place, str]:
    words: dict[Place, str] = {}
    for basis in scheme.bases:
        for part in ("label", "hint", "example"):
            words[f"{part} of basis", basis.name] = getattr(basis, part)
    for question in scheme.questions:
        words["text of question", question.name] = question.text
        for value in map(str, question.values):
            unlabelled = value if question.choices else ""
            words[f"words in “{question.name}” for", value] = question.labels.get(value, unlabelled)
    return words


def _check_meaning(study: Study, old: Scheme, new: Scheme) -> None:
    if new.version != old.version:
        raise Conflict(_FIXED.format(_difference(old, new)))
    # Every wording since the first answer, or a swap could be made in two steps.
    events = wording_events(study)
    earlier = [_wording(Scheme.of_data(event.changes["scheme"][0])) for event in events]
    used: dict[tuple[str, str], set[str]] = {}
    for wording in (*earlier, _wording(old)):
        for (among, name), words in wording.items():
            used.setdefault((among, words.casefold()), set()).add(name)
    for (among, name), words in _wording(new).items():
        owners = used.get((among, words.casefold()), {name})
        if words and name not in owners:
            raise Conflict(_FIXED.format(f"“{words}” has stood for “{min(owners)}”, not “{name}”"))


def _difference(old: Scheme, new: Scheme) -> str:
    if old.asks_patterns != new.asks_patterns:
        return "patterns cannot be turned on or off"
    if list(old.rule.items()) != list(new.rule.items()):
        return "a basis cannot be added, removed, moved, renamed or given another kind"
    if [q.name for q in old.questions] != [q.name for q in new.questions]:
        return "a question cannot be added, removed, moved or renamed"
    return "a question keeps its type, its range or choices, and whether it is required"
