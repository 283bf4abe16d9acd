"""What raters wrote about keys, gathered over studies."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter

from django.db.models import QuerySet

from annotate.questions import Responses
from annotate.runs.models import Run
from annotate.stats.disagreement import disagreement
from annotate.studies.answers import Status, final_answers, study_answers, study_responses
from annotate.studies.models import Study, Task
from annotate.studies.patterns import PatternData, masks_of

Address = tuple[int, int]
"""A key's layer and index."""

_STANDING = (Status.COUNTED, Status.SURPLUS, Status.LATER, Status.MODEL)


@dataclass(frozen=True)
class RaterAnswer:
    rater: str
    """A pseudonym."""
    by_model: bool
    status: Status
    patterns: list[PatternData]
    responses: Responses


@dataclass
class Labels:
    """One study's answers for one key. Where it asks for patterns, none means "no pattern"."""

    study: Study
    task_id: int
    run_id: int
    """The run whose triggers the raters saw."""
    size: int
    answers: list[RaterAnswer] = field(default_factory=list)
    adjudicated: list[PatternData] | None = None

    @property
    def disputed(self) -> bool:
        """Whether two people who count put some prefix in different categories."""
        counted = [masks_of(one.patterns) for one in self.answers if one.status is Status.COUNTED]
        return bool(disagreement(counted, self.size))


@dataclass(frozen=True)
class Description:
    text: str
    kind: str
    model_labelled: bool


def labels_of(
    runs: Iterable[Run], addresses: Collection[Address] | None = None
) -> dict[Address, list[Labels]]:
    """The labels of the given keys, or of all. Excluded and unanswered keys are left out."""
    tasks: QuerySet[Task] = Task.objects.filter(key__run__in=runs, key__decoy="", excluded=False)
    if addresses is not None:
        tasks = tasks.filter(key__index__in={index for _, index in addresses})
    by_study: dict[int, dict[int, tuple[Address, int, int]]] = defaultdict(dict)
    for study_id, task_id, run_id, layer, index, size in tasks.values_list(
        "study_id", "id", "key__run", "key__layer", "key__index", "key__size"
    ):
        assert index is not None  # Only decoys have none.
        if addresses is None or (layer, index) in addresses:
            by_study[study_id][task_id] = ((layer, index), run_id, size)

    found = defaultdict(list)
    for study in Study.objects.filter(pk__in=by_study):
        keys = by_study[study.pk]
        labels = {task: Labels(study, task, run, size) for task, (_, run, size) in keys.items()}
        _fill(study, labels, whole=addresses is None)
        for task, one in labels.items():
            if one.answers or one.adjudicated is not None:
                found[keys[task][0]].append(one)
    return dict(found)


def descriptions(labels: Collection[Labels]) -> list[Description]:
    """A key's patterns in short: the adjudicated ones where there are some, else everyone's."""
    return list(dict.fromkeys(text for one in labels for text in _descriptions(one)))


def _fill(study: Study, labels: dict[int, Labels], whole: bool) -> None:
    tasks = None if whole else list(labels)
    names = dict(study.members.values_list("id", "pseudonym"))
    standing = (a for a in study_answers(study, tasks) if a.status in _STANDING)
    given = study_responses(study, tasks)
    for task, answers in groupby(standing, attrgetter("task_id")):
        if task in labels:
            # Every answer made after unblinding is `later`, the revised ones too.
            latest = {(a.member_id, a.status): a for a in answers}.values()
            labels[task].answers = [
                RaterAnswer(
                    names[a.member_id], a.by_model, a.status, a.patterns, given.get(a.id, {})
                )
                for a in latest
            ]
    for task, final in final_answers(study, tasks).items():
        if task in labels:
            labels[task].adjudicated = final.patterns


def _descriptions(labels: Labels) -> Iterator[Description]:
    if labels.adjudicated is not None:
        yield from (Description(p.description, p.kind, False) for p in labels.adjudicated)
        return
    for answer in labels.answers:
        yield from (Description(p.description, p.kind, answer.by_model) for p in answer.patterns)
