"""A study's tasks and answers under the names that exports give them, a batch at a time."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

from annotate.accounts.models import User
from annotate.exports.meter import Meter, Progress
from annotate.runs.models import Trigger
from annotate.studies.answers import Status, final_answers, study_answers
from annotate.studies.models import Study
from annotate.studies.patterns import PatternData
from annotate.studies.sources import KeySource

ADJUDICATED = "adjudicated"
"""The status of a final answer, beside those of `Status`."""

_TASKS_AT_ONCE = 100


class Item(NamedTuple):
    """A key, a decoy or a practice key."""

    name: str
    """Such as `L9N652`, which no spreadsheet takes for a time of day, as it would `9:652`.

    In a mixed study it starts with its source's number, as in `S2L9N652`.
    """
    layer: int | None
    key_index: int | None
    decoy: str | None
    task_id: int
    key_id: int | None
    size: int
    practice_prefixes: list[str] | None
    excluded: bool = False
    source: KeySource | None = None


class Response(NamedTuple):
    """A submission or a final answer."""

    item: Item
    name: str
    annotator: str
    model_labelled: bool
    status: str
    patterns: list[PatternData]
    source_id: int
    """Its `Annotation`'s, or its `Adjudication`'s."""
    final: bool = False

    @property
    def in_figures(self) -> bool:
        return self.status == Status.COUNTED and self.item.key_index is not None


@dataclass(frozen=True)
class Contents:
    """Names never depend on database ids, so a study exports alike from any installation."""

    study: Study
    names: bool = False
    """Call raters by their user names, not their pseudonyms."""
    progress: Progress | None = None

    @cached_property
    def meter(self) -> Meter:
        """One for all the tables of an export."""
        return Meter(self.progress, "tabling")

    @cached_property
    def results(self) -> dict[str, list[tuple[Any, ...]]]:
        """What each `ResultTable` has computed so far."""
        return {}

    @cached_property
    def items(self) -> list[Item]:
        """Keys by source, layer and index, then decoys, then practice keys."""
        tasks = self.study.tasks.order_by("id")
        keys = []
        for source in self.study.sources:
            name = partial(self.key_name, source)
            own = tasks.filter(key__run=source.run, key__decoy="")
            rows = own.values_list("key__layer", "key__index", "id", "key", "key__size", "excluded")
            keys += [
                Item(name(layer, index), layer, index, None, task, key, n, None, out, source)
                for layer, index, task, key, n, out in sorted(rows)
            ]
        sources = {source.run.pk: source for source in self.study.sources}
        fields = ("key__layer", "key__decoy", "id", "key", "key__size", "key__run")
        decoys = [
            Item(f"decoy-{n}", layer, None, decoy, task, key, size, None, source=sources[run])
            for n, (layer, decoy, task, key, size, run) in enumerate(
                tasks.filter(key__decoy__gt="").values_list(*fields), 1
            )
        ]
        practice = [
            Item(f"practice-{n}", None, None, None, task, None, len(prefixes), prefixes)
            for n, (task, prefixes) in enumerate(
                tasks.filter(key=None).values_list("id", "practice__prefixes"), 1
            )
        ]
        return keys + decoys + practice

    def key_name(self, source: KeySource, layer: int, index: int | None) -> str:
        mark = f"S{self.study.sources.index(source) + 1}" if self.study.is_mixed else ""
        return f"{mark}L{layer}N{index}"

    @cached_property
    def raters(self) -> dict[int, str]:
        """Member id → name."""
        name = "user__username" if self.names else "pseudonym"
        return dict(self.study.members.values_list("id", name))

    def batches(self) -> Iterator[list[Item]]:
        for start in range(0, len(self.items), _TASKS_AT_ONCE):
            yield self.items[start : start + _TASKS_AT_ONCE]

    def responses(self, batch: list[Item]) -> list[Response]:
        """Item by item, in the order they were made, with the final answer last."""
        items = {item.task_id: item for item in batch}
        found: dict[int, list[Response]] = {task: [] for task in items}
        turns: Counter[tuple[int, int]] = Counter()
        for answer in study_answers(self.study, list(items)):
            item, rater = items[answer.task_id], self.raters[answer.member_id]
            turns[answer.task_id, answer.member_id] += 1
            name = f"{item.name}/{rater}/{turns[answer.task_id, answer.member_id]}"
            status = answer.status.value
            found[item.task_id].append(
                Response(item, name, rater, answer.by_model, status, answer.patterns, answer.id)
            )
        for task, final in final_answers(self.study, list(items)).items():
            name, by = f"{items[task].name}/final", self.users.get(final.user_id, "adjudicator")
            status = Status.EXCLUDED.value if items[task].excluded else ADJUDICATED
            found[task].append(
                Response(items[task], name, by, False, status, final.patterns, final.id, True)
            )
        return [response for responses in found.values() for response in responses]

    @cached_property
    def users(self) -> dict[int, str]:
        """User id → name. Empty under pseudonyms, where only raters have names."""
        return dict(User.objects.values_list("id", "username")) if self.names else {}

    def triggers(self, batch: list[Item], *fields: str) -> dict[int, list[tuple[Any, ...]]]:
        """Task id → those fields of its triggers by rank. A practice key has only prefixes."""
        by_key: dict[int | None, list[tuple[Any, ...]]] = {item.key_id: [] for item in batch}
        rows = Trigger.objects.filter(key__in=[key for key in by_key if key is not None])
        for row in rows.order_by("key_id", "rank").values_list("key_id", *fields):
            by_key[row[0]].append(row[1:])
        return {
            item.task_id: by_key[item.key_id]
            or [
                tuple(prefix if field == "prefix" else None for field in fields)
                for prefix in item.practice_prefixes or ()
            ]
            for item in batch
        }
