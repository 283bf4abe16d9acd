"""A made-up study of any size, written straight to the database.

Its text and answers are random, and say nothing about any model. Django must be set up before
this module is imported.
"""

import random
from collections.abc import Iterator
from itertools import accumulate

from django.db import transaction

from annotate.accounts.models import User
from annotate.runs.models import Key, Run, Trigger
from annotate.scheme import Scheme
from annotate.studies.members import add_members
from annotate.studies.models import Annotation, Assignment, Member, Pattern, Study, Task

PREFIXES = 25
_KEYS_AT_ONCE = 200
_TEXT = (
    "the a of in was and river ship stone music quietly between north harbour old seven wrote "
    "under season government café 中文 = @-@ , released album species battle century"
)
_WORDS = _TEXT.split()
_BASES = list(Scheme.shipped().rule)

_Draft = tuple[str, set[int]]
"""A pattern's basis and ranks."""


@transaction.atomic
def build_study(
    keys: int = 1600,
    annotators: int = 3,
    *,
    layers: int = 16,
    decoys: int = 0,
    labelled: float = 1.0,
    seed: int = 0,
) -> Study:
    """Each of `annotators` people has answered the first `labelled` share of the tasks.

    Every key has 25 triggers as rows. The run has no trigger store and no reserve.
    """
    rng = random.Random(seed)
    run = Run.objects.create(
        kind="mine", name="Synthetic run", model="synthetic/model", state="done", layers=layers
    )
    study = Study.objects.create(
        run=run,
        name=f"Synthetic study of {keys:,} keys",
        seed=seed,
        annotators_per_key=annotators,
        decoy_share=decoys / (keys + decoys),
        practice=False,
    )
    study.guidelines.create(version=1, text="Made-up answers follow no guideline.")
    people = [User.objects.create_user(f"synthetic-{study.pk}-{n}") for n in range(annotators)]
    members = add_members(study, people)

    rows = [Key(layer=n % layers, index=n // layers) for n in range(keys)]
    rows += [Key(layer=n % layers, decoy=Key.Decoy.values[n % 2]) for n in range(decoys)]
    for key in rows:
        key.run, key.size, key.top_coefficient = run, PREFIXES, 5.0
        key.last_token_share = rng.randint(0, 8 if key.decoy else PREFIXES) / PREFIXES
    rng.shuffle(rows)
    done = round(labelled * len(rows))
    for start in range(0, len(rows), _KEYS_AT_ONCE):
        batch = Key.objects.bulk_create(rows[start : start + _KEYS_AT_ONCE])
        Trigger.objects.bulk_create(trigger for key in batch for trigger in _triggers(key, rng))
        tasks = Task.objects.bulk_create(
            Task(study=study, key=key, position=position, wanted=annotators)
            for position, key in enumerate(batch, start)
        )
        _answer([task for task in tasks if task.position < done], members, study, rng)
    return study


def _triggers(key: Key, rng: random.Random) -> Iterator[Trigger]:
    documents = [rng.randrange(500) for _ in range(rng.choice([3, 40, 40, 40]))]
    for rank in range(PREFIXES):
        first, *rest = ids = rng.choices(range(len(_WORDS)), k=rng.randint(6, 26))
        tokens = [_WORDS[first], *(f" {_WORDS[word]}" for word in rest)]
        ends = list(accumulate(map(len, tokens)))
        prefix, coefficient, document = "".join(tokens), 5 - rank / 16, rng.choice(documents)
        yield Trigger(
            key=key,
            rank=rank,
            prefix=prefix,
            token_ids=ids,
            offsets=list(zip([0, *ends], ends, strict=False)),
            coefficient=coefficient,
            coefficients=[0.125] * len(rest) + [coefficient],
            next_token=" again",
            next_token_id=len(_WORDS),
            count=1,
            sentence=f"{prefix} again.",
            sentence_index=rng.randrange(100_000),
            document=f"Document {document}",
            document_index=document,
        )


def _answer(tasks: list[Task], members: list[Member], study: Study, rng: random.Random) -> None:
    assignments = Assignment.objects.bulk_create(
        Assignment(task=task, member=member, state="submitted", row_seed=rng.randrange(2**31))
        for task in tasks
        for member in members
    )
    guideline = study.guidelines.get()
    annotations = Annotation.objects.bulk_create(
        Annotation(assignment=each, guideline=guideline, active_seconds=rng.uniform(40, 200))
        for each in assignments
    )
    truth = {task.pk: _true_patterns(task.key, study.run.layers, rng) for task in tasks}
    Pattern.objects.bulk_create(
        Pattern(
            annotation=annotation,
            description=" ".join(rng.choices(_WORDS, k=5)),
            kind=study.basis_rule[basis],
            basis=basis,
            ranks=sorted(ranks),
        )
        for annotation in annotations
        for basis, ranks in _as_seen(truth[annotation.assignment.task_id], rng)
    )


def _true_patterns(key: Key, layers: int, rng: random.Random) -> list[_Draft]:
    """About 3.5 for a key, and more often semantic with depth. A decoy has few, and small."""
    depth = (key.layer + 0.5) / layers
    odds = {"wording": 3 * (1 - depth), "word_piece": 0.4, "syntax": 0.6, "word_class": 0.7}
    odds["topic"] = 3 * depth
    count, most = (rng.randint(0, 1), 6) if key.decoy else (rng.randint(2, 5), 12)
    return [
        (basis, set(rng.sample(range(PREFIXES), rng.randint(3, most))))
        for basis in rng.choices(list(odds), list(odds.values()), k=count)
    ]


def _as_seen(patterns: list[_Draft], rng: random.Random) -> Iterator[_Draft]:
    """One annotator misses some patterns, renames some and differs on a prefix or two."""
    for basis, ranks in patterns:
        seen = ranks ^ set(rng.sample(range(PREFIXES), rng.randint(0, 1)))
        if len(seen) >= 3 and rng.random() < 0.92:
            yield (basis if rng.random() < 0.9 else rng.choice(_BASES)), seen
