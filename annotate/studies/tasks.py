"""Writing a study's tasks: their order, and how many people each wants.

Saves wait while these run, since the study is locked. So they write only the rows that change.
"""

from collections import Counter
from math import ceil

from django.db.models import Exists, OuterRef

from annotate.runs.inserting import batches, insert_rows
from annotate.studies.answers import Status, study_answers
from annotate.studies.models import Assignment, Study, Task
from annotate.studies.ordering import order_of_work
from annotate.studies.sampling import Draw

_COLUMNS = ("study_id", "key_id", "position", "wanted", "hand_picked")
_OR_MOVE = (
    "ON CONFLICT (study_id, key_id) "
    "DO UPDATE SET position = excluded.position, wanted = excluded.wanted"
)


def add_tasks(study: Study, draw: Draw, *, hand_picked: bool = False) -> None:
    """Add keys with their decoys, mixed in among the tasks that nobody has begun."""
    # Rounds of one key a layer would let a rater count on which source comes next.
    layer_of = dict.fromkeys(draw.layer_of, 0) if study.is_mixed else draw.layer_of
    # A model rater may have been through every task, and that must not fix the order for people.
    by_people = Assignment.objects.filter(task=OuterRef("pk"), member__user__is_model=False)
    begun = study.tasks.filter(Exists(by_people), practice=None)
    first = list(begun.values_list("key_id", flat=True))
    waiting = set(draw.everything) - set(first)
    order = first + order_of_work(
        {key: layer_of[key] for key in waiting if key in layer_of},
        waiting - layer_of.keys(),
        Counter(layer_of[key] for key in first if key in layer_of),
        draw.rng,
    )
    _write(study, {key: key in layer_of for key in order}, dict.fromkeys(draw.keys, hand_picked))


def set_overlap(study: Study) -> None:
    """Bring the tasks into line with the study's number of people and its overlap."""
    tasks = study.tasks.filter(practice=None).values_list("key_id", "key__decoy")
    _write(study, {key: not decoy for key, decoy in tasks}, {})


def _write(study: Study, order: dict[int, bool], picked: dict[int, bool]) -> None:
    """`order` has the key of every task, and whether it is real. `picked` has the new keys."""
    # The shared tasks are the first in the order, so that agreement is known early. The share is
    # of real keys, which alone enter agreement. Decoys among them go along.
    places = [place for place, real in enumerate(order.values()) if real]
    # Rounded first, or 0.07 × 100 would make eight.
    shared = ceil(round(study.overlap_share * len(places), 6))
    end = len(order) if shared == len(places) else places[shared] if shared else 0
    wanted = {key: study.annotators_per_key if n < end else 1 for n, key in enumerate(order)}

    rows = list(study.tasks.filter(practice=None).values_list("id", "key_id", "position", "wanted"))
    lowered = {pk: key for pk, key, _, before in rows if wanted[key] < before}
    for batch in batches(lowered):
        # With nobody excluded, so that undoing an exclusion finds every place as it was.
        answers = study_answers(study, batch, patterns=False, excluding=())
        counted = Counter(each.task_id for each in answers if each.status is Status.COUNTED)
        for pk, count in counted.items():
            wanted[lowered[pk]] = max(wanted[lowered[pk]], count)

    # Made in the shuffled order, so that ids say nothing either.
    standing = {row[1:] for row in rows}
    fresh = ((key, position, wanted[key]) for position, key in enumerate(order))
    changed = ((study.pk, *row, picked.get(row[0])) for row in fresh if row not in standing)
    insert_rows(Task, _COLUMNS, changed, _OR_MOVE)
