"""Two runs compared by their triggers, against plain counting."""

from collections import Counter
from dataclasses import replace
from statistics import mean

import pytest

from tests.support import factories, studies


def overlap(first, second, of):
    ours, theirs = (
        Counter(of(t) for t in k.triggers if t.coefficient > 0) for k in (first, second)
    )
    return (ours & theirs).total() / max(ours.total(), theirs.total())


def whole(trigger):
    return tuple(trigger.token_ids)


def last(trigger):
    return trigger.token_ids[-1]


def test_overlap_equals_plain_counting_and_keeps_raters_blind(db, tmp_path, api, researcher):
    first, second = factories.key_records(2, 3), factories.key_records(2, 2, seed=1)
    pairs = list(zip([*first[:2], *first[3:5]], second, strict=False))
    for shared, (one, other) in zip((25, 10, 0, 3), pairs, strict=True):
        other.triggers[:shared] = one.triggers[:shared]
    second[1].triggers[5:] = [replace(each, coefficient=0.0) for each in second[1].triggers[5:]]
    run, other = (factories.stored_run(tmp_path, records) for records in (first, second))
    client, address = api(researcher), f"/api/v1/runs/{run.pk}/compare/"

    found = client.get(address, {"with": other.pk}).json()
    keys = client.get(f"{address}keys/", {"with": other.pk}).json()["results"]
    expected = [(overlap(a, b, last), overlap(a, b, whole), a.layer, a.index) for a, b in pairs]
    assert [(k["last_tokens"], k["prefixes"], k["layer"], k["index"]) for k in keys] == sorted(
        expected
    )
    assert found["overall"]["prefixes"]["value"] == pytest.approx((25 + 5 + 0 + 3) / 100)
    (a, b), (c, d) = pairs[:2]
    chance = mean([overlap(a, d, last), overlap(c, b, last)])
    assert found["layers"][0]["chance"]["value"] == pytest.approx(chance)

    unlike = factories.stored_run(tmp_path, second, sign="negative")
    refused = [client.get(address, query) for query in ({}, {"with": unlike.pk}, {"with": "x"})]
    assert [each.status_code for each in refused] == [400] * 3
    assert "the same end" in refused[1].text
    rater = factories.user("blind", "researcher")
    studies.study(other, [rater])
    assert api(rater).get(address, {"with": other.pk}).status_code == 403
