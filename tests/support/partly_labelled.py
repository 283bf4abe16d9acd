"""A study whose run has more keys than people label, with shares that a test knows."""

import random

from tests.support import factories, studies

LAYERS, LABELLED, MINED = 3, 7, 40


def patterns_of(shallow, semantic):
    """So many prefixes in a shallow pattern, and the next so many in a semantic one."""
    ranks = {"shallow": range(shallow), "semantic": range(shallow, shallow + semantic)}
    return [studies.pattern(kind, covered) for kind, covered in ranks.items() if covered]


def make_study(*people, seed=0):
    """Returns it, and each key → its numbers of shallow and semantic prefixes, as people see them.

    `people` label all of the study's keys. The last-token baseline follows the shallow share.
    """
    from annotate.runs.models import Key

    rng, run = random.Random(seed), factories.run(LAYERS, LABELLED)
    study = studies.study(run, people)
    Key.objects.bulk_create(
        Key(run=run, layer=layer, index=1000 + number, size=25)
        for layer in range(LAYERS)
        for number in range(MINED - LABELLED)
    )
    truth = {}
    for key in run.keys.filter(decoy=""):
        truth[key] = rng.randint(3, 12 - 3 * key.layer), rng.randint(3, 7 + 3 * key.layer)
        key.last_token_share = truth[key][0] / 25 + rng.uniform(0, 0.1)
    Key.objects.bulk_update(truth, ["last_token_share"])
    for task in studies.key_tasks(study):
        for person in people:
            studies.submit(task, person, *patterns_of(*truth[task.key]), active_seconds=90)
    return study, truth


def add_model(study, said, name="a-model"):
    """`said` has each key's two numbers, or None where the model failed."""
    from annotate.rating.models import ModelAnswer
    from annotate.studies.members import add_members

    [member] = add_members(study, [factories.user(name, is_model=True)])
    ModelAnswer.objects.bulk_create(
        ModelAnswer(
            member=member,
            key=key,
            drawn=key.index >= 1000,
            state="answered" if numbers else "failed",
            answer=numbers and patterns_of(*numbers),
        )
        for key, numbers in said.items()
    )
    return member
