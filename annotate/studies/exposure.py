"""Carrying what people have seen to a study's tasks, from other studies and runs of its keys.

Nobody loses a blinding here. Whoever knows a key of a new study starts out unblinded in it, and a
task that they come to know in any other way is withheld from them.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import chain

from django.db.models import Count, Q, QuerySet

from annotate.accounts.models import User
from annotate.runs.inserting import insert_rows
from annotate.runs.key_spaces import maybe_same_weights
from annotate.runs.models import Job, Key, Run
from annotate.studies.blinding import has_seen, seen_by, unblind
from annotate.studies.history import read_places
from annotate.studies.models import (
    Assignment,
    Event,
    Look,
    OtherRun,
    Study,
    Task,
    Verification,
    WithheldTask,
)
from annotate.studies.shared_keys import (
    Place,
    SharedKeys,
    decoys_of,
    drawing_on,
    places_of,
    twin_tasks,
)

Known = dict[int, set[int]]
"""A person's id → ids of tasks."""
Sight = tuple[set[int], list[int]]
"""Ids of tasks, and of the people who have seen their keys or decoys."""


def carry_to_new_study(study: Study) -> None:
    for user in User.objects.filter(pk__in=_seen_keys(study)):
        unblind(user, [study])
    _withhold(study, _seen_decoys(study), _verified(study))


def carry_to_new_tasks(study: Study, by: User | None = None, chosen: Collection[int] = ()) -> None:
    """`chosen` has the ids of the keys and decoys whose layer or kind was picked `by` someone."""
    placed: Known = {}
    if by and chosen and would_know_additions(study, by):
        tasks = dict(study.tasks.values_list("key", "pk"))
        placed[by.pk] = {tasks[key] for key in chosen}
    _withhold(study, _seen_keys(study), _seen_decoys(study), _verified(study), placed)


def carry_from_verification(task: Task, user: User) -> None:
    """They have read its descriptions, so no other study may hand them the key."""
    twins = twin_tasks(task).exclude(assignments__member__user=user)
    rows = [WithheldTask(task=twin, user=user) for twin in twins]
    WithheldTask.objects.bulk_create(rows, ignore_conflicts=True)


def labelled_elsewhere(study: Study, user: User) -> set[int]:
    """Ids of the study's tasks whose keys they have been handed in another."""
    shared = SharedKeys(study)
    others = shared.studies.filter(members__user=user)
    handed = (places_of(other, assignments__member__user=user) for other in others)
    return shared.tasks(chain.from_iterable(handed))


def would_know_additions(study: Study, user: User) -> bool:
    """Once people have begun, tasks that are added come late in the order, and so stand out."""
    by_people = Assignment.objects.filter(member__study=study, member__user__is_model=False)
    return by_people.filter(task__practice=None).exists() and not has_seen(user, study)


def withheld_counts(study: Study) -> Counter[str]:
    """How many tasks are withheld from each person who can sign in, by user name."""
    rows = WithheldTask.objects.filter(task__study=study, user__is_active=True)
    return Counter(dict(rows.values_list("user__username").annotate(Count("id"))))


def runs_seen_by(user: User) -> QuerySet[Run]:
    """Those of which they have seen some keys, themselves or in a study's results."""
    studies = Study.objects.filter(Q(unblindings__user=user) | Q(looks__user=user))
    looks = user.looks.filter(agreed=True)
    others = OtherRun.objects.filter(study__in=studies)
    in_studies = Q(pk__in=studies.values("run")) | Q(pk__in=others.values("run"))
    return Run.objects.filter(in_studies | Q(pk__in=looks.values("job")))


def _others_seen(study: Study, others: QuerySet[Study]) -> Iterator[tuple[Study, list[int]]]:
    """Each of `others`, with those who have seen its results but not this one's."""
    for other in others:
        people = seen_by(other).exclude(pk__in=seen_by(study))
        if ids := list(people.values_list("pk", flat=True)):
            yield other, ids


def _taken_back(study: Study, people: list[int]) -> Iterator[tuple[list[Place], list[int]]]:
    """Keys that have left the study, with those of `people` who had seen its results by then."""
    events = study.events.filter(action=Event.Action.KEYS_TAKEN_BACK)
    for keys, at in events.values_list("keys", "at"):
        for seen in (study.unblindings, study.looks):
            early = seen.filter(user__in=people, at__lte=at).values_list("user", flat=True)
            yield read_places(study, keys), list(early)


def _seen_keys(study: Study) -> Known:
    shared = SharedKeys(study)
    sights: list[Sight] = []
    for other, people in _others_seen(study, shared.studies):
        sights.append((shared.tasks(places_of(other)), people))
        sights += [(shared.tasks(keys), early) for keys, early in _taken_back(other, people)]
    looks = Look.objects.filter(job__in=shared.twins, agreed=True)
    for look in looks.exclude(user__in=seen_by(study)).select_related("job"):
        assert look.job
        if look.job.is_run and look.job not in study.runs:
            keys = (
                Key.objects.filter(run=look.job.pk).order_by().values_list("run", "layer", "index")
            )
            sights.append((shared.tasks(keys), [look.user_id]))
        else:
            # An imported analysis does not say which keys it showed.
            tasks = places_of(study, key__run__in=shared.twins[look.job.pk]).values()
            sights.append((set(tasks), [look.user_id]))
    return _known(sights)


def _seen_decoys(study: Study) -> Known:
    """A model's random directions and prefixes are the same whichever of its units a run mines."""
    alike = Job.objects.filter(Q(*map(maybe_same_weights, study.runs), _connector=Q.OR))
    others = Study.objects.filter(drawing_on(alike)).exclude(pk=study.pk)
    seen = [(decoys_of(other), people) for other, people in _others_seen(study, others)]
    ours = decoys_of(study) if seen else {}
    return _known(({ours[one] for one in decoys if one in ours}, who) for decoys, who in seen)


def _verified(study: Study) -> Known:
    shared = SharedKeys(study)
    verified = Verification.objects.filter(member__study__in=shared.studies)
    key = "annotation__assignment__task__key"
    rows = verified.values_list(f"{key}__run", f"{key}__layer", f"{key}__index", "member__user")
    return _known((shared.tasks([(run, layer, index)]), [user]) for run, layer, index, user in rows)


def _known(sights: Iterable[Sight]) -> Known:
    known: Known = defaultdict(set)
    for tasks, people in sights:
        for user in people if tasks else ():
            known[user] |= tasks
    return known


def _withhold(study: Study, *known: Known) -> None:
    """A task that someone has already been handed is not among those that are new to them."""
    pairs = {(user, task) for each in known for user, tasks in each.items() for task in tasks}
    handed = Assignment.objects.filter(member__study=study, member__user__in={u for u, _ in pairs})
    pairs -= set(handed.values_list("member__user", "task"))
    insert_rows(WithheldTask, ("user_id", "task_id"), sorted(pairs), "ON CONFLICT DO NOTHING")
