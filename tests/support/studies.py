"""Studies and submitted answers for tests, without going through the labelling screen."""

from tests.support import factories


def study(run=None, members=(), **settings):
    """By default 3 layers of 4 keys, with no decoys and no practice round."""
    from annotate.studies.setup import create_study

    settings = {"name": "A test study", "decoy_share": 0, "practice": False, "seed": 0} | settings
    return create_study(run or factories.run(), members=members, **settings)


def key_tasks(study):
    """The tasks of real keys, by layer and index."""
    return list(study.tasks.filter(key__decoy="").order_by("key__layer", "key__index"))


def decoy_tasks(study):
    return list(study.tasks.filter(key__isnull=False, key__index=None))


def pattern(kind="shallow", ranks=(0, 1, 2), description="A test pattern", basis=""):
    return {"description": description, "kind": kind, "basis": basis, "ranks": list(ranks)}


def assignment(task, user, **fields):
    from annotate.studies.members import add_members
    from annotate.studies.models import Assignment

    [member] = add_members(task.study, [user])
    return Assignment.objects.update_or_create(
        task=task, member=member, defaults={"row_seed": 1} | fields
    )[0]


def submit(task, user, *patterns, **fields):
    """Submit `patterns` as `user`; none means "no pattern". Calling it again is a revision."""
    from annotate.studies.blinding import is_unblinded

    fields.setdefault("unblinded", is_unblinded(user, task.study))
    made = assignment(task, user, state="submitted", reserved_until=None).annotations.create(
        guideline=task.study.guidelines.first(), **fields
    )
    for each in patterns:
        made.patterns.create(**each)
    return made


def skip(task, user, reason="Cannot read it"):
    return assignment(task, user, state="skipped", skip_reason=reason, reserved_until=None)


def adjudicate(task, user, *patterns, note=""):
    from annotate.studies.answers import counted_answers

    answers = counted_answers(task.study, [task.pk]).get(task.pk, [])
    made = task.adjudications.create(user=user, note=note, answer_count=len(answers))
    for each in patterns:
        made.patterns.create(**each)
    return made
