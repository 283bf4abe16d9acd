"""A study that was answered at random, with a plain log of which responses count."""

import random
from collections import defaultdict
from dataclasses import dataclass, field

from annotate.studies import exclusions
from annotate.studies.models import Study
from tests.annotate.mixed.conftest import key_run
from tests.annotate.questions.conftest import BASES, QUESTIONS
from tests.support import factories, studies


@dataclass
class Lived:
    study: Study
    people: dict = field(default_factory=lambda: defaultdict(list))
    """Task → the responses of each answer that counts."""
    models: dict = field(default_factory=lambda: defaultdict(list))
    excluded: dict = field(default_factory=lambda: defaultdict(list))


def responses(rng, task):
    """Real keys are clearer than decoys, and more so with depth. Some questions go unanswered."""
    clear = 1 if task.key.decoy else 2 + 2 * task.key.layer
    given = {
        "clarity": min(max(clear + rng.randint(-1, 1), 1), 5),
        "sort": rng.choice(["word", "word", "topic", "none", None]),
        "why": rng.choice(["=1+1 <b>é", "7", None]),
    }
    return {name: value for name, value in given.items() if value is not None}


def live(admin, *, patterns, mixed, seed=0, questions=QUESTIONS):
    """Each task has one to three people, a model, a revised answer and an excluded rater's."""
    rng = random.Random(seed)
    *people, careless = (factories.user(f"person{number}") for number in range(4))
    model = factories.user("model1", is_model=True)
    study = studies.study(
        key_run(),
        other_runs=[key_run(1, model="tests/other")] * mixed,
        questions=questions,
        annotators_per_key=3,
        decoy_share=0.3,
        **({"bases": BASES} if patterns else {"asks_patterns": False}),
    )
    lived, names = Lived(study), [question["name"] for question in questions]

    def answer(task, user):
        given = {name: value for name, value in responses(rng, task).items() if name in names}
        basis = rng.choice(BASES)
        found = studies.pattern(basis["kind"], rng.sample(range(25), 9), basis=basis["name"])
        studies.submit(task, user, *[found] * patterns, responses=given)
        return given

    for task in study.tasks.exclude(key=None).select_related("key", "study").order_by("id"):
        lived.excluded[task].append(answer(task, careless))
        answer(task, people[0])
        lived.people[task] = [answer(task, one) for one in people[: rng.choice([1, 2, 3, 3])]]
        lived.models[task].append(answer(task, model))
    exclusions.exclude_rater(study, careless, "Careless", admin)
    first = studies.key_tasks(study)[0]
    exclusions.exclude_key(study, (0, first.key.index), "Not English", admin, first.key.run_id)
    lived.excluded[first] += lived.people.pop(first)
    del lived.models[first]
    return lived
