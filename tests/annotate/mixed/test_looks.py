"""Only its text tells a task's source."""

import random
import re
from dataclasses import replace

import numpy as np

from annotate.labelling.rows import rows_of
from tests.annotate.labelling.test_decoys import best_threshold, features, mined, sent
from tests.annotate.mixed.conftest import feature_run, key_run, records
from tests.support import factories, studies

EACH = 24
# Kolmogorov and Smirnov's bound at p = 0.001, since many cuts are tried.
CHANCE = 0.5 + 1.95 * (2 / EACH) ** 0.5 / 2


def as_feature(trigger, rng):
    """Of another model that cuts words in two: sparse, never negative, larger, and more topical."""
    words = re.finditer(r"\s*\S+", trigger.prefix)
    cuts = [cut for word in words for cut in (word.start(), word.end() - 1)]
    spans = list(zip(cuts, [*cuts[1:], len(trigger.prefix)], strict=True))
    trail = [rng.choice([0] * 30 + [20]) for _ in spans[1:]]
    return replace(
        trigger,
        offsets=spans,
        token_ids=[sum(map(ord, trigger.prefix[start:end])) for start, end in spans],
        coefficient=40,
        coefficients=[*trail, 40],
        document_index=rng.randrange(4),
        next_token=trigger.next_token and " ag",
    )


def cues(rows):
    return features(rows) | {
        "pieces a character": np.mean([len(row["pieces"]) / len(row["text"]) for row in rows]),
        "last token's length": np.mean([len(row["last_token"]) for row in rows]),
        "next token's length": np.mean([len(row["next_token"] or "") for row in rows]),
    }


def telling(study):
    found = {run.pk: [] for run in study.runs}
    for task in study.tasks.filter(practice=None).select_related("key"):
        task.study = study
        found[task.key.run_id].append(cues(sent(task)) | {"id": task.pk, "place": task.position})
    first, second = found.values()
    return {
        name
        for name in first[0]
        if best_threshold(*(np.array([one[name] for one in side]) for side in (first, second)))
        > CHANCE
    }


def test_a_classifier_of_all_but_the_text_does_no_better_than_chance(db, monkeypatch):
    rng = random.Random(0)
    dense, sparse = ([mined(rng, n) for n in range(EACH)] for _ in range(2))
    for record in sparse:
        record.triggers[:] = [as_feature(trigger, rng) for trigger in record.triggers]
    runs = key_run(records=dense), feature_run(records=sparse, model="tests/other")
    shown = {"show_coefficients": True, "show_next_tokens": True}
    study = studies.study(runs[0], other_runs=runs[1:], **shown)
    assert telling(study) == set()

    monkeypatch.setattr("annotate.labelling.rows.as_shown", lambda *_: None)
    monkeypatch.setattr("annotate.labelling.rows.levelled", lambda own, *_: own)
    assert telling(study) >= {
        *("mean heat", "cold tokens", "largest document"),
        *("pieces a character", "last token's length", "next token's length"),
    }


def test_a_heat_map_keeps_the_order_of_its_tokens(db):
    words = "one two three four five six seven eight nine ten eleven twelve"
    record = factories.key_records(1, 1)[0]
    trail = [0, 0, 0.5, 0, 0, 0, 2, 0, 0, 0, 0, 3]
    record.triggers[:] = [replace(factories.trigger_record(words, 3), coefficients=trail)] * 25
    study = studies.study(
        key_run(records=[record]),
        other_runs=[feature_run(records=[record])],
        show_coefficients=True,
    )
    rows = rows_of(studies.key_tasks(study)[0], range(25), study)
    assert {piece.text for row in rows for piece in row.pieces if piece.heat} >= {" seven"}
    assert all(row.pieces[-1].heat == 1 and row.pieces[2].heat == 0 for row in rows)


def test_the_order_has_no_rounds_to_count_on(db):
    """In rounds of one key a layer, a source with a layer to itself would come every other time."""
    runs = key_run(records=records(0, [0], 12)), feature_run(records=records(1, [1], 12))
    study = studies.study(runs[0], other_runs=runs[1:])
    order = [task.key.run_id for task in study.tasks.filter(practice=None)]
    assert any(first == second for first, second in zip(order[::2], order[1::2], strict=True))
