"""Agreement against published tables and against three libraries."""

import json
import random
from dataclasses import asdict
from itertools import combinations

import krippendorff
import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score, confusion_matrix
from statsmodels.stats.inter_rater import aggregate_raters, fleiss_kappa

from annotate.stats.agreement import agreement, pair_agreements
from annotate.stats.categories import CATEGORIES
from annotate.stats.ratings import Ratings
from tests.support.published import rating_rows

SEEDS = range(20)
PUBLISHED = {
    "krippendorff_4x12": {
        "krippendorff_alpha": "0.743421",
        "observed": "0.818182",
        "fleiss_kappa": "0.76117",
        "gwet_ac1": "0.77544",
    },
    "fleiss1971_diagnoses": {"fleiss_kappa": "0.430245", "krippendorff_alpha": "0.433410"},
    "fleiss_wikipedia": {"fleiss_kappa": "0.210"},
    "artstein_poesio": {"observed": "0.88", "fleiss_kappa": "0.7995"},
}


def published(name):
    return Ratings.from_rows(rating_rows(name))


def random_table(seed, missing):
    """[raters, items], with NaN for a missing rating. The first two items are complete."""
    rng = np.random.default_rng(seed)
    shape = rng.integers(2, 6), rng.integers(5, 40)
    shares = rng.dirichlet(np.ones(rng.integers(2, 6)))
    truth = rng.choice(len(shares), shape[1], p=shares)
    noise = rng.choice(len(shares), shape, p=shares)
    table = np.where(rng.random(shape) < rng.random(), truth, noise).astype(float)
    table[rng.random(shape) < missing] = np.nan
    table[:, :2] = [0, 1]
    return table


def rows_of(table):
    return [
        (f"item {item}", f"rater {rater}", str(int(label)))
        for (rater, item), label in np.ndenumerate(table)
        if not np.isnan(label)
    ]


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_tables_reproduce_to_every_digit_given(name):
    found = agreement(published(name))
    for figure, value in PUBLISHED[name].items():
        assert f"{getattr(found, figure).value:.{len(value) - 2}f}" == value


def test_the_published_cohen_kappa():
    [pair] = pair_agreements(published("artstein_poesio"))
    assert f"{pair.cohen_kappa.value:.4f}" == "0.8013"


@pytest.mark.parametrize("missing", [0, 0.4])
@pytest.mark.parametrize("seed", SEEDS)
def test_alpha_equals_the_krippendorff_package(seed, missing):
    table = random_table(seed, missing)
    found = agreement(Ratings.from_rows(rows_of(table))).krippendorff_alpha
    assert found.value == pytest.approx(krippendorff.alpha(table, level_of_measurement="nominal"))


@pytest.mark.parametrize("seed", SEEDS)
def test_fleiss_kappa_equals_statsmodels(seed):
    table = random_table(seed, 0)
    found = agreement(Ratings.from_rows(rows_of(table))).fleiss_kappa
    assert found.value == pytest.approx(fleiss_kappa(aggregate_raters(table.T)[0]))


@pytest.mark.parametrize("seed", SEEDS)
def test_pairs_equal_scikit_learn_on_the_items_they_share(seed):
    table = random_table(seed, 0.3)
    ratings = Ratings.from_rows(rows_of(table))
    labels = [int(label) for label in ratings.categories]
    total = 0
    for pair, (one, other) in zip(pair_agreements(ratings), combinations(table, 2), strict=True):
        shared = ~np.isnan(one + other)
        one, other = one[shared].astype(int), other[shared].astype(int)
        counts = confusion_matrix(one, other, labels=labels)
        assert pair.cohen_kappa.value == pytest.approx(cohen_kappa_score(one, other))
        assert pair.observed.value == pytest.approx(np.mean(one == other))
        assert pair.confusion == counts.tolist()
        total += counts + counts.T
    assert agreement(ratings).confusion == total.tolist()


@pytest.mark.parametrize("seed", SEEDS)
def test_with_missing_ratings_kappa_and_ac1_take_gwets_form(seed):
    table = random_table(seed, 0.4)
    items = [given for item in table.T if (given := [x for x in item if not np.isnan(x)])]
    observed = np.mean(
        [np.mean([a == b for a, b in combinations(item, 2)]) for item in items if len(item) > 1]
    )
    shares = [np.mean([item.count(label) / len(item) for item in items]) for label in range(6)]
    fleiss, gwet = sum(p * p for p in shares), sum(p * (1 - p) for p in shares) / 5
    found = agreement(Ratings.from_rows(rows_of(table), list("012345")))
    assert found.observed.value == pytest.approx(observed)
    assert found.fleiss_kappa.value == pytest.approx((observed - fleiss) / (1 - fleiss))
    assert found.gwet_ac1.value == pytest.approx((observed - gwet) / (1 - gwet))
    assert list(found.prevalence.values()) == pytest.approx(shares)


@pytest.mark.parametrize("seed", range(8))
def test_the_order_of_items_and_raters_changes_no_digit(seed):
    table, rng = random_table(seed, 0.3), np.random.default_rng(seed)
    shuffled = rows_of(rng.permutation(rng.permutation(table), axis=1))
    random.Random(seed).shuffle(shuffled)
    one, other = Ratings.from_rows(rows_of(table)), Ratings.from_rows(shuffled)
    assert agreement(one) == agreement(other)
    kappas = [sorted(repr(p.cohen_kappa) for p in pair_agreements(each)) for each in (one, other)]
    assert kappas[0] == kappas[1]


def statuses(rows):
    found = agreement(Ratings.from_rows(rows, CATEGORIES))
    json.dumps(asdict(found), allow_nan=False)
    figures = (found.observed, found.krippendorff_alpha, found.fleiss_kappa, found.gwet_ac1)
    return [figure.text() for figure in figures]


@pytest.mark.parametrize(
    "rows",
    [[], [("1", "a", "both"), ("2", "a", "shallow")], [("1", "a", "both"), ("2", "b", "both")]],
    ids=["nothing", "one annotator", "no shared item"],
)
def test_with_nothing_shared_every_figure_reads_no_overlap(rows):
    assert statuses(rows) == ["no overlap"] * 4


def test_one_category_throughout_is_undefined_beside_full_agreement():
    rows = [(str(item), rater, "shallow") for item in range(5) for rater in "ab"]
    assert statuses(rows) == ["1.00", "undefined", "undefined", "1.00"]
    [pair] = pair_agreements(Ratings.from_rows(rows))
    assert (pair.cohen_kappa.value, pair.cohen_kappa.status) == (None, "undefined")
