"""Two studies compared in pairs and as independent samples, against SciPy."""

import numpy as np
import pytest
from scipy import stats

from annotate.studies.setup import create_study
from tests.support import factories, studies
from tests.support.studies import key_tasks, pattern, submit


def label(study, person, rng, semantic):
    """→ each key's layer and index, with its semantic-only minus shallow-only share."""
    balances = {}
    for task in key_tasks(study):
        deep, shallow = rng.integers(3, 9, 2).tolist()
        deep += semantic
        submit(
            task, person, pattern("semantic", range(deep)), pattern(ranks=range(25 - shallow, 25))
        )
        balances[task.key.layer, task.key.index] = (deep - shallow) / 25
    return balances


def ends(gap):
    return [gap["difference"][end] for end in ("value", "low", "high")]


@pytest.fixture
def compare(api, researcher):
    def read(*chosen):
        query = {"study": [study.pk for study in chosen]}
        return api(researcher).get("/api/v1/studies/compare/", query).json()

    return read


def test_shared_keys_are_paired_and_the_rest_are_independent(people, compare):
    run, rng = factories.run(layers=1, keys=14), np.random.default_rng(0)
    names = [(0, 100 + 7 * n) for n in range(14)]
    first, second = (studies.study(run, keys=some) for some in (names[:11], names[3:]))
    before, after = label(first, people[0], rng, 0), label(second, people[1], rng, 8)

    paired, independent = compare(first, second)["contrasts"]
    ours, theirs = ([side[name] for name in names[3:11]] for side in (after, before))
    expected = stats.ttest_rel(ours, theirs).confidence_interval()
    assert ends(paired["overall"]["balance"]) == pytest.approx([np.mean(expected), *expected])
    assert paired["overall"]["balance"]["p_value"] == pytest.approx(2 / 2**8, abs=0.005)
    assert "On the 8 keys that both labelled" in paired["finding"]
    assert f"(study {second.pk})” leans more to semantic" in paired["finding"]
    assert paired["latex_table"].count(r"\\") == 3

    ours, theirs = [after[name] for name in names[11:]], [before[name] for name in names[:3]]
    expected = stats.ttest_ind(ours, theirs, equal_var=False).confidence_interval()
    assert ends(independent["overall"]["balance"]) == pytest.approx([np.mean(expected), *expected])
    # Three keys against three cannot reach 0.05, however far apart they are.
    assert "does not clearly differ" in independent["finding"]


def test_other_models_meet_at_relative_depth_and_are_never_paired(people, compare):
    rng, runs = np.random.default_rng(1), (factories.run(2, 2), factories.run(4, 2, model="other"))
    shallow, deep = map(studies.study, runs)
    before, after = label(shallow, people[0], rng, 0), label(deep, people[1], rng, 0)

    [found] = compare(shallow, deep)["contrasts"]
    depths = [(at["depth"], at["layers"], at["first_layers"]) for at in found["depths"]]
    assert (found["design"], depths) == ("independent", [(0, [0, 1], [0]), (1, [2, 3], [1])])
    gap = np.mean([*after.values()]) - np.mean([*before.values()])
    assert ends(found["overall"]["balance"])[0] == pytest.approx(gap)

    mixed = create_study(runs[0], other_runs=[runs[1]], decoy_share=0, practice=False)
    label(mixed, people[2], rng, 0)
    found = compare(mixed, deep)
    assert [one["run"] for one in found["studies"]] == [runs[0].pk, runs[1].pk, runs[1].pk]
    assert [(one["design"], one["overall"]["keys"]) for one in found["contrasts"]] == [
        ("paired", 8)
    ]
