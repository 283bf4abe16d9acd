"""A study's answers, read once with a fixed number of queries, in the form that statistics need."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np
from django.db.models import F

from annotate.questions import Responses
from annotate.reports.selection import MIN_DOCUMENTS, Selection, Source
from annotate.runs.models import Run, Trigger
from annotate.stats.categories import CATEGORIES, Pattern, category_codes
from annotate.stats.disagreement import disagreement_by_key
from annotate.stats.intervals import Floats
from annotate.stats.ratings import Integers, Ratings, cross_count
from annotate.studies.answers import Status, TaskIds, final_answers, study_answers, study_responses
from annotate.studies.models import Study
from annotate.studies.patterns import PatternData, masks_of
from annotate.studies.sources import unit_name_of

ADJUDICATOR = "Adjudicated"


class StudyKey(NamedTuple):
    task: int
    layer: int
    number: int | None
    """Its index in the layer. None for a decoy."""
    decoy: str
    size: int
    last_token_share: float | None
    wanted: int
    hand_picked: bool | None
    scored_in: str
    firing_rate: float | None
    run: int
    """Its source's id. In a mixed study, a layer and an index do not name a key without it."""


class Label(NamedTuple):
    """One rater's answer to one key."""

    key: int
    """A place in `StudyData.keys`."""
    rater: str
    written: list[PatternData]
    patterns: list[Pattern]
    """The same, with the kinds that the report's rule gives them."""
    annotation: int | None = None


class StudyData:
    """`keys` holds real keys and decoys. Practice has no part in any report.

    Excluded keys and raters are left out, unless it is read `with_excluded`. Given `only`, it
    holds just those tasks, and given a `run`'s id, just that source's keys and decoys. Figures by
    layer are of one source: in a mixed study, take them from each of `by_source`.
    """

    def __init__(
        self,
        study: Study,
        *,
        with_excluded: bool = False,
        only: TaskIds = None,
        run: int | None = None,
    ) -> None:
        self.study, self.with_excluded, self._only, self._run = study, with_excluded, only, run
        self.sources = study.sources if run is None else [study.source(run)]
        tasks = study.tasks.filter(practice=None).order_by("key__layer", "key__index", "id")
        if only is not None:
            tasks = tasks.filter(pk__in=only)
        if narrowed := run is not None and study.is_mixed:
            tasks = tasks.filter(key__run=run)
        own = set(tasks.values_list("id", flat=True)) if narrowed else None
        if not with_excluded:
            tasks = tasks.filter(excluded=False)
        columns = [f"key__{name}" for name in ("layer", "index", "decoy", "size")]
        columns += ["key__last_token_share", "wanted", "hand_picked", "key__scored_in"]
        rows = tasks.values_list("id", *columns, "key__active_share", "key__run")
        self.keys = [StudyKey._make(row) for row in rows]
        self.layer = np.array([key.layer for key in self.keys], dtype=np.int64)
        self.size = np.array([key.size for key in self.keys], dtype=np.int64)
        self.real = np.array([not key.decoy for key in self.keys], dtype=np.bool_)
        deepest = int(self.layer.max(initial=0))
        self.layers = max(deepest + 1, *(source.run.layers for source in self.sources))
        self._places = {key.task: place for place, key in enumerate(self.keys)}

        answers = study_answers(study, only, excluding=() if with_excluded else None)
        names = dict(study.members.values_list("id", "pseudonym"))
        self.statuses = Counter(one.status for one in answers if own is None or one.task_id in own)
        del self.statuses[Status.PRACTICE]
        self.people, self.models = (
            [
                self._label(answer.task_id, names[answer.member_id], answer.patterns, answer.id)
                for answer in answers
                if answer.status is status and answer.task_id in self._places
            ]
            for status in (Status.COUNTED, Status.MODEL)
        )

    @property
    def run(self) -> Run:
        """The run of its one source."""
        assert len(self.sources) == 1, "A mixed study has several runs: use `by_source`."
        return self.sources[0].run

    @property
    def unit(self) -> str:
        """What its keys are called."""
        return unit_name_of([source.run for source in self.sources])

    @cached_property
    def by_source(self) -> list["StudyData"]:
        """The same data, narrowed to each source in turn."""
        if len(self.sources) == 1:
            return [self]
        return [self._again(self.with_excluded, source.run.pk) for source in self.sources]

    def _again(self, with_excluded: bool, run: int | None) -> "StudyData":
        return StudyData(self.study, with_excluded=with_excluded, only=self._only, run=run)

    def counting(self, selection: Selection) -> "StudyData":
        """The data that `selection` asks for: these, or the same study's read the other way."""
        return self if selection.with_excluded == self.with_excluded else self._other_way

    @cached_property
    def _other_way(self) -> "StudyData":
        return self._again(not self.with_excluded, self._run)

    @cached_property
    def adjudicated(self) -> list[Label]:
        finals = final_answers(self.study, self._only).items()
        return [
            self._label(task, ADJUDICATOR, final.patterns)
            for task, final in finals
            if task in self._places
        ]

    @cached_property
    def _documents(self) -> dict[int, list[int]]:
        """Task → the document of each trigger, by rank."""
        some = {} if self._only is None else {"key__tasks__in": self._only}
        shown = Trigger.objects.filter(
            key__tasks__study=self.study, rank__lt=F("key__size"), **some
        )
        found = defaultdict(list)
        for task, document in shown.values_list("key__tasks", "document_index").iterator(10_000):
            found[task].append(document)
        return found

    def documents(self, key: int, pattern: PatternData) -> int:
        """How many documents a pattern's prefixes come from."""
        return len(set(map(self._documents[self.keys[key].task].__getitem__, pattern.ranks)))

    @cached_property
    def _responses(self) -> dict[int, Responses]:
        return study_responses(self.study, self._only)

    def responses(self, label: Label) -> Responses:
        """An adjudicated answer has none."""
        return self._responses.get(label.annotation or 0, {})

    def select(self, selection: Selection | None = None) -> "Labels":
        """The answers that say something of patterns: in a study of questions only, none."""
        return self.answered(selection) if self.study.asks_patterns else Labels(self, [])

    def answered(self, selection: Selection | None = None) -> "Labels":
        """Take no figure about patterns from these, unless the study asks for patterns."""
        selection = selection or Selection()
        if selection.source in (Source.PEOPLE, Source.MODELS):
            labels = self.models if selection.model_labelled else self.people
        elif selection.source == Source.ADJUDICATED_ONLY:
            labels = self.adjudicated
        else:
            settled = {label.key for label in self.adjudicated}
            labels = self.adjudicated + [one for one in self.people if one.key not in settled]
        if selection.rater:
            labels = [label for label in labels if label.rater == selection.rater]
        if selection.layer is not None:
            labels = [label for label in labels if self.keys[label.key].layer == selection.layer]
        if selection.rule:
            labels = [_under(selection.rule, label) for label in labels]
        if selection.many_documents:
            labels = [self._from_many_documents(label) for label in labels]
        return Labels(self, labels)

    def _label(
        self, task: int, rater: str, written: list[PatternData], annotation: int | None = None
    ) -> Label:
        return Label(self._places[task], rater, written, masks_of(written), annotation)

    def _from_many_documents(self, label: Label) -> Label:
        kept = [self.documents(label.key, given) >= MIN_DOCUMENTS for given in label.written]
        if all(kept):
            return label
        return label._replace(
            written=list(compress(label.written, kept)),
            patterns=list(compress(label.patterns, kept)),
        )


def _under(rule: dict[str, str], label: Label) -> Label:
    turned = [place for place, given in enumerate(label.written) if given.basis in rule]
    if not turned:
        return label
    patterns = label.patterns.copy()
    for place in turned:
        patterns[place] = Pattern(rule[label.written[place].basis], patterns[place].mask)
    return Label(label.key, label.rater, label.written, patterns, label.annotation)


class Labels:
    """Chosen answers. The arrays have a row for each of the study's keys, labelled or not."""

    def __init__(self, data: StudyData, labels: Sequence[Label]) -> None:
        self.data, self.labels = data, labels
        self._key = np.array([label.key for label in labels], dtype=np.int64)
        self._width = int(data.size.max(initial=1))
        self._codes = category_codes([label.patterns for label in labels], self._width)
        self._shown = np.arange(self._width) < data.size[self._key, None]
        self.answers: Integers = np.bincount(self._key, minlength=len(data.keys))

    @cached_property
    def labelled(self) -> Integers:
        """The places of the real keys that have an answer."""
        return np.flatnonzero(self.data.real & (self.answers > 0))

    @cached_property
    def shares(self) -> Floats:
        """[keys, categories]: averaged over a key's raters."""
        keys = np.repeat(self._key, self.data.size[self._key])
        counts = cross_count(keys, self._codes[self._shown], (len(self.answers), len(CATEGORIES)))
        shares: Floats = counts / np.maximum(self.answers * self.data.size, 1)[:, None]
        return shares

    @cached_property
    def patterns_per_answer(self) -> Floats:
        return self._mean(len(label.patterns) for label in self.labels)

    @cached_property
    def any_pattern(self) -> Floats:
        return self._mean(bool(label.patterns) for label in self.labels)

    @cached_property
    def of_real_keys(self) -> list[Label]:
        return [label for label in self.labels if not self.data.keys[label.key].decoy]

    @cached_property
    def raters(self) -> list[str]:
        # By length first, so that rater 10 follows rater 9.
        names = {label.rater for label in self.of_real_keys}
        return sorted(names, key=lambda name: (len(name), name))

    @cached_property
    def ratings(self) -> Ratings:
        """An item is one prefix of one real key. A rating's `key` is that key's place."""
        answer, rank = np.nonzero(self._shown & self.data.real[self._key, None])
        number = {name: place for place, name in enumerate(self.raters)}
        rater = np.array([number.get(label.rater, 0) for label in self.labels], dtype=np.int64)
        key = self._key[answer]
        item = key * self._width + rank
        return Ratings(item, key, rater[answer], self._codes[answer, rank], self.raters, CATEGORIES)

    @cached_property
    def by_key(self) -> dict[int, list[Label]]:
        """A key's or decoy's place → its answers, in the order of `raters`."""
        found = defaultdict(list)
        for label in sorted(self.labels, key=lambda one: (len(one.rater), one.rater)):
            found[label.key].append(label)
        return dict(found)

    @cached_property
    def disagreement(self) -> dict[int, float]:
        """A key's place → the share of prefixes on which two of its raters differ."""
        real = self.data.real[self._key]
        return disagreement_by_key(self._codes[real], self._key[real], self.data.size)

    def _mean(self, values: Iterable[float]) -> Floats:
        totals = np.bincount(self._key, np.fromiter(values, np.float64), len(self.answers))
        return totals / np.maximum(self.answers, 1)
