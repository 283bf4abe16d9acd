"""Only its text tells a decoy from a key.

The text is the prefix with its last token, where it stops, and the token after it.
"""

import random
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from annotate.labelling.api.outputs import PieceSerializer, RowSerializer
from annotate.labelling.rows import rows_of
from annotate.studies.setup import add_keys
from mining.records import KeyRecord
from tests.support import factories, studies

EACH = 40
TEXT = {"row", "text", "last_token", "mid_word", "role"}


def mined(rng, index, decoy=None):
    """With the marks that distilgpt2's keys and decoys bear on WikiText."""
    is_random = decoy == "random_prefixes"
    documents = 60 if is_random else rng.randint(8, 40)
    ending = 0.06 if is_random else rng.choice([0] * 9 + [0.4])
    warmth = rng.uniform(0.03, 0.2)
    repeated, triggers = rng.uniform(0.4, 0.95), []
    for _ in range(25):
        words = rng.choices(factories.WORDS.split(), k=rng.randint(4, 12))
        if decoy == "random_direction":
            trail = [rng.gauss(0, 0.3) for _ in words[1:]]
        else:
            trail = [min(0.95, rng.expovariate(1 / warmth)) for _ in words[1:]]
            for place, word in enumerate(words[:-1]):
                if word == words[-1] and not is_random:
                    trail[place] = repeated * rng.uniform(0.7, 1)
        trigger = factories.trigger_record(" ".join(words))
        triggers.append(
            replace(
                trigger,
                coefficients=[*trail, 1.0],
                document_index=rng.randrange(documents),
                next_token=None if rng.random() < ending else " again",
            )
        )
    return KeyRecord(0, None if decoy else index, triggers, [], decoy=decoy)


def mixed_study(each=EACH):
    rng = random.Random(0)
    kinds = [None, None, "random_prefixes", "random_direction"] * each
    run = factories.run(layers=1, records=[mined(rng, n, kind) for n, kind in enumerate(kinds)])
    shown = {"show_coefficients": True, "show_next_tokens": True}
    return studies.study(run, decoy_share=0.5, keys_per_layer=2 * each - 1, **shown)


def sent(task):
    return RowSerializer(rows_of(task, range(25), task.study), many=True).data


def features(rows):
    contexts = [[piece["heat"] for piece in row["pieces"][:-1]] for row in rows]
    heat = np.concatenate(contexts)
    words = [[piece["text"].strip() for piece in row["pieces"]] for row in rows]
    repeats = [
        heats[place]
        for heats, row in zip(contexts, words, strict=True)
        for place, word in enumerate(row[:-1])
        if word == row[-1]
    ]
    groups = Counter(row["document"] for row in rows if row["document"] is not None)
    return {
        "mean heat": heat.mean(),
        "spread of heat": heat.std(),
        "cold tokens": (heat < 0.05).mean(),
        "first token's heat": np.mean([each[0] for each in contexts]),
        "last but one's heat": np.mean([each[-1] for each in contexts]),
        "heat on repeats of the last token": np.mean(repeats or [0.5]),
        "rows with no next token": sum(row["next_token"] is None for row in rows),
        "rows that share a document": groups.total(),
        "shared documents": len(groups),
        "largest document": max(groups.values(), default=0),
    }


def best_threshold(keys, decoys):
    """The balanced accuracy of the best cut, which sees the answers: 0.5 if they are alike."""
    cuts = np.concatenate([keys, decoys])[:, None]
    return 0.5 + np.abs((keys <= cuts).mean(axis=1) - (decoys <= cuts).mean(axis=1)).max() / 2


def test_a_classifier_of_all_but_the_text_does_no_better_than_chance(db):
    # A field that is new to raters needs a feature above.
    assert set(RowSerializer().fields) - TEXT == {"document", "next_token", "pieces"}
    assert set(PieceSerializer().fields) == {"text", "heat"}
    found = {"": [], "random_prefixes": [], "random_direction": []}
    for task in mixed_study().tasks.filter(practice=None).select_related("key", "study"):
        found[task.key.decoy].append(features(sent(task)))
    keys = found.pop("")
    # Kolmogorov and Smirnov's bound at p = 0.001, since twenty cuts are tried.
    chance = 0.5 + 1.95 * (1 / len(keys) + 1 / EACH) ** 0.5 / 2
    telling = {
        (kind, name): round(accuracy, 2)
        for kind, decoys in found.items()
        for name in keys[0]
        if (accuracy := best_threshold(*(np.array([f[name] for f in g]) for g in (keys, decoys))))
        > chance
    }
    assert telling == {}


@pytest.fixture
def small(db):
    return mixed_study(each=6)


def test_keys_show_their_own_cues_and_decoys_their_own_text(small):
    for task in small.tasks.filter(practice=None):
        rows, triggers = sent(task), list(task.key.triggers.all())
        assert ["".join(p["text"] for p in row["pieces"]) for row in rows] == [
            trigger.prefix for trigger in triggers
        ]
        if task.key.decoy:
            continue
        for row, trigger in zip(rows, triggers, strict=True):
            low = min(trigger.coefficients)
            heats = [(value - low) / (1 - low) for value in trigger.coefficients]
            assert [piece["heat"] for piece in row["pieces"]] == pytest.approx(heats, abs=0.0051)
            assert row["next_token"] == trigger.next_token


def test_a_decoy_is_no_copy_of_a_key_and_never_changes(small):
    def heats(tasks):
        rows = (row for task in tasks for row in sent(task) if len(row["pieces"]) > 6)
        return {tuple(piece["heat"] for piece in row["pieces"]) for row in rows}

    decoys = studies.decoy_tasks(small)
    # A row that is cold throughout can still round to the same figures.
    assert len(heats(decoys) & heats(studies.key_tasks(small))) < 0.03 * len(heats(decoys))
    before = [sent(task) for task in decoys]
    add_keys(small)
    assert [sent(task) for task in decoys] == before
