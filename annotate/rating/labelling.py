"""Putting a study's tasks, and more of its run's keys, to a model rater.

The further keys never become tasks, and their triggers stay in the run's store, so nothing that
people see or that counts for them can change.
"""

import random
from collections import Counter
from collections.abc import Iterator
from copy import copy
from dataclasses import asdict
from functools import cache, partial
from typing import Any

from django.db import transaction

from annotate.labelling import writes
from annotate.labelling.cues import own_cues
from annotate.labelling.rows import (
    Row,
    as_shown,
    by_row,
    hashed,
    rows_from,
    rows_of,
    shuffled_ranks,
)
from annotate.labelling.standing import locked
from annotate.rating import prompts
from annotate.rating.models import ModelAnswer, RatingJob
from annotate.rating.options import Options
from annotate.rating.replies import Answer, read_answer
from annotate.rating.work import SAMPLE, Left, Question
from annotate.runs.inserting import batches, insert_rows
from annotate.runs.models import Job, Key, Trigger
from annotate.runs.stores import open_store
from annotate.studies.models import Guideline, Member, Study, Task
from annotate.studies.ordering import order_of_work
from annotate.studies.sampling import sample_keys

State = ModelAnswer.State
_PLACE = ("key", "key__run", "key__layer")


class Labelling:
    usual_reply = 200

    def __init__(self, member: Member, guideline: Guideline, options: Options) -> None:
        self.member, self.study, self.options = member, copy(member.study), options
        self.instructions = prompts.labelling_instructions(guideline.text, self.study.scheme)
        self.schema = prompts.labelling_schema(self.study.scheme)
        self._own = ModelAnswer.objects.filter(member=member.pk)
        if first := self._own.filter(state=State.ANSWERED).first():
            # Like the guideline, it stays as it was for the rater's first answer.
            self.study.show_next_tokens = first.shown_next_tokens
        self._tasks = self.study.tasks.filter(practice=None)
        self._store = cache(lambda run: open_store(Job.objects.get(pk=run)))

    def left(self) -> Left:
        in_study, surplus = set(self._tasks.values_list("key", flat=True)), self._surplus()
        keys = [key for key in self._unanswered() if key not in surplus] + self._draw()
        extra = [key for key in keys if key not in in_study]
        # One of the run's other keys too, so that a missing store is known before the start.
        sample = [question.prompt for question in self._about(keys[:SAMPLE] + extra[:1])]
        done = self._own.filter(state=State.ANSWERED).count()
        return Left(len(keys) - len(extra), len(extra), done, sample)

    def prepare(self) -> int:
        drawn, surplus = [(self.member.pk, key, True) for key in self._draw()], self._surplus()
        with transaction.atomic():
            insert_rows(ModelAnswer, ("member_id", "key_id", "drawn"), drawn)
            for batch in batches(surplus):
                self._own.filter(key__in=batch, state=State.WAITING).delete()
        handed_in = self.member.assignments.filter(annotations__isnull=False).values("task")
        new_tasks = self._tasks.exclude(pk__in=handed_in).values("key")
        # Keys that the study took after the model had rated them.
        for answer in self._own.filter(state=State.ANSWERED, key__in=new_tasks):
            self._hand_in(answer)
        return len(self._unanswered())

    def questions(self) -> Iterator[Question]:
        return self._about(self._unanswered())

    def _unanswered(self) -> list[int]:
        """Tasks in the order of work, then the keys drawn, and last those that have failed."""
        tasks = dict(self._tasks.values_list("key", "excluded"))
        drawn = self._own.filter(drawn=True).values_list("key", flat=True)
        states = dict(self._own.values_list("key", "state"))
        keys = (key for key in dict.fromkeys([*tasks, *drawn]) if not tasks.get(key))
        left = [key for key in keys if states.get(key) != State.ANSWERED]
        return sorted(left, key=lambda key: states.get(key) == State.FAILED)

    def _sizes(self) -> Counter[tuple[int, int]]:
        """A run's id and a layer → how many random keys the superset has there."""
        sampled = self._tasks.filter(key__decoy="").exclude(hand_picked=True)
        drawn = self._own.filter(drawn=True)
        keys = {*sampled.values_list(*_PLACE), *drawn.values_list(*_PLACE)}
        return Counter((run, layer) for _, run, layer in keys)

    def _surplus(self) -> set[int]:
        """Keys that an earlier job drew and never asked about, beyond the number now wanted."""
        sizes, surplus = self._sizes(), set()
        waiting = self._own.filter(state=State.WAITING).exclude(key__in=self._tasks.values("key"))
        for key, run, layer in waiting.order_by("-id").values_list(*_PLACE):
            if 0 < self.options.keys_per_layer < sizes[run, layer]:
                sizes[run, layer] -= 1
                surplus.add(key)
        return surplus

    def _draw(self) -> list[int]:
        """The keys that fill each sampled layer, in rounds of one from each."""
        wanted, sizes = self.options.keys_per_layer, self._sizes()
        if all(size >= wanted for size in sizes.values()):
            return []
        held = {
            *self._tasks.values_list("key", flat=True),
            *self._own.values_list("key", flat=True),
        }
        # Not by the rater, so that two models of one study rate the same keys.
        rng = random.Random(f"{self.study.seed}:superset:{sizes.total()}")
        layers = {layer for _, layer in sizes}
        offered = sample_keys(self.study, dict.fromkeys(held, ""), wanted, layers, rng)
        rows = (Key.objects.filter(pk__in=batch) for batch in batches(offered))
        place = {row[0]: row[1:] for some in rows for row in some.values_list("id", "run", "layer")}
        taken = {}
        for key in offered:
            if 0 < sizes[place[key]] < wanted:
                sizes[place[key]] += 1
                taken[key] = place[key][1]
        return order_of_work(taken, (), Counter(), rng)

    def _about(self, keys: list[int]) -> Iterator[Question]:
        for pk in keys:
            key = Key.objects.get(pk=pk)
            order = shuffled_ranks(key.size, self._row_seed(pk))
            read = partial(read_answer, order=order, scheme=self.study.scheme)
            prompt = prompts.rows_prompt(self._rows(key, order))
            yield Question(
                pk, prompt, order, read, partial(self._keep, pk), partial(self._fail, pk)
            )

    def _row_seed(self, key: int) -> int:
        return hashed(self.study.seed, self.member.pseudonym, "key", key)

    def _rows(self, key: Key, order: list[int]) -> list[Row]:
        if task := self._tasks.filter(key=key).first():
            return rows_of(task, order, self.study)
        ranked = list(key.triggers.filter(rank__lt=key.size))
        if not ranked and key.index is not None:
            stored = self._store(key.run_id).key(key.layer, key.index).triggers
            ranked = [Trigger(**asdict(trigger)) for trigger in stored]
        as_shown(ranked, self.study)
        return rows_from(ranked, own_cues(ranked, with_heat=False), order, self.study)

    def _keep(self, key: int, job: RatingJob, answer: Answer) -> None:
        # The job is about to stop, and its answers mean nothing under the new scheme.
        if Study.objects.get(pk=self.study.pk).scheme.version != self.study.scheme.version:
            return
        given = {
            "answer": [pattern._asdict() for pattern in answer.patterns],
            "responses": answer.responses,
            "shown_next_tokens": self.study.show_next_tokens,
        }
        if kept := self._write(key, job, state=State.ANSWERED, error="", **given):
            self._hand_in(kept)

    def _fail(self, key: int, job: RatingJob, error: str) -> None:
        self._write(key, job, state=State.FAILED, error=error)

    def _write(self, key: int, job: RatingJob, **values: Any) -> ModelAnswer | None:
        """A cancelled job's last reply may come after the next job's, which stands."""
        if self._own.filter(key=key, state=State.ANSWERED).exists():
            return None
        values = values | {"job": job}
        return ModelAnswer.objects.update_or_create(values, member=self.member, key_id=key)[0]

    def _hand_in(self, answer: ModelAnswer) -> None:
        """Submit it as any rater would, if its key is a task. A closed study gets it later."""
        assert answer.job and answer.answer is not None
        with locked(self.member) as standing:
            task: Task | None = self._tasks.filter(key=answer.key_id).first()
            if task is None or standing.study.state == Study.State.CLOSED:
                return
            seed = self._row_seed(answer.key_id)
            shown = {"shown_next_tokens": answer.shown_next_tokens, "shown_coefficients": False}
            assignment, _ = self.member.assignments.update_or_create(
                task=task, defaults=shown | {"row_seed": seed}
            )
            patterns = by_row(answer.answer, shuffled_ranks(answer.key.size, seed))
            more = {
                "responses": answer.responses,
                "guideline_version": answer.job.guideline.version,
            }
            writes.submit(assignment, standing, assignment.revision, patterns, **more)
