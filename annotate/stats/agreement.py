"""Agreement on nominal labels: observed, Krippendorff's α, Fleiss' κ, Gwet's AC1, Cohen's κ.

Each coefficient is a function of tallies that add up over keys. So a bootstrap resample costs one
matrix product, and the figure and its interval come from the same code.
"""

from dataclasses import dataclass

import numpy as np

from annotate.stats.estimate import NO_OVERLAP, Estimate
from annotate.stats.intervals import SEED, Floats, bootstrap, in_order, ratio
from annotate.stats.ratings import Integers, Ratings, cross_count, groups

# The tallies of a key start with these columns. Two blocks with a column a category follow: the
# ratings of items rated twice or more, then the category's share of each item, summed.
_ITEMS, _SHARED, _AGREEMENT, _COINCIDENCES, _CATEGORIES = range(5)


@dataclass(frozen=True, slots=True)
class Agreement:
    """Agreement among all raters. `dataclasses.asdict` gives valid JSON."""

    observed: Estimate
    krippendorff_alpha: Estimate
    fleiss_kappa: Estimate
    gwet_ac1: Estimate
    categories: list[str]
    raters: int
    items: int
    shared_items: int
    """Items with two or more ratings."""
    shared_keys: int
    prevalence: dict[str, float]
    """Each category's share of an item's ratings, averaged over all rated items."""
    confusion: list[list[int]]
    """Every two ratings of one item, counted in both orders, so that no rater comes first."""
    note: str
    """Why α and observed agreement tell different stories, when they do."""


@dataclass(frozen=True, slots=True)
class PairAgreement:
    """Agreement between two raters, on the items that both rated."""

    first: str
    second: str
    observed: Estimate
    cohen_kappa: Estimate
    shared_items: int
    shared_keys: int
    confusion: list[list[int]]
    """The first rater's labels run down, and the second's across."""


def agreement(ratings: Ratings, seed: int = SEED) -> Agreement:
    """With missing ratings, Fleiss' κ and AC1 take Gwet's form."""
    size = len(ratings.categories)
    counts, tallies = _count(ratings)
    shared = tallies[:, _SHARED] > 0
    if shared.any():
        strata = [tallies[shared], tallies[~shared]]
        observed, alpha, fleiss, ac1 = bootstrap(strata, _coefficients, seed)
    else:
        observed = alpha = fleiss = ac1 = NO_OVERLAP
    shares = np.sort(tallies[:, _CATEGORIES + size :], axis=0).sum(axis=0) / max(len(counts), 1)
    prevalence = dict(zip(ratings.categories, shares.tolist(), strict=True))
    return Agreement(
        observed=observed,
        krippendorff_alpha=alpha,
        fleiss_kappa=fleiss,
        gwet_ac1=ac1,
        categories=list(ratings.categories),
        raters=len(np.unique(ratings.rater)),
        items=len(counts),
        shared_items=int(tallies[:, _SHARED].sum()),
        shared_keys=int(shared.sum()),
        prevalence=prevalence,
        confusion=(counts.T @ counts - np.diag(counts.sum(axis=0))).tolist(),
        note=_note(observed, alpha, prevalence),
    )


def krippendorff_alpha(ratings: Ratings) -> float | None:
    """α alone, with no interval. None with no overlap, or where it is undefined."""
    sums = _count(ratings)[1].sum(axis=0, keepdims=True)
    alpha = _coefficients(sums)[0, 1] if sums[0, _SHARED] else np.nan
    return None if np.isnan(alpha) else float(alpha)


def pair_agreements(ratings: Ratings, seed: int = SEED) -> list[PairAgreement]:
    """Cohen's κ for every two raters who share an item."""
    size = len(ratings.categories)
    firsts, seconds = ratings.pairs()
    raters = len(ratings.raters)
    found = []
    for pair, places in groups(ratings.rater[firsts] * raters + ratings.rater[seconds]).items():
        one, other = ratings.label[firsts[places]], ratings.label[seconds[places]]
        keys, key = np.unique(ratings.key[firsts[places]], return_inverse=True)
        outcomes = cross_count(key, (one == other).astype(np.int64), (len(keys), 2))
        margins = [cross_count(key, labels, (len(keys), size)) for labels in (one, other)]
        # κ is symmetric in the raters, and its seeded interval must be too.
        either_way = (
            in_order(np.hstack([outcomes, *way]).astype(np.float64))
            for way in (margins, margins[::-1])
        )
        observed, kappa = bootstrap([min(either_way, key=np.ndarray.tobytes)], _cohen, seed)
        found.append(
            PairAgreement(
                first=ratings.raters[pair // raters],
                second=ratings.raters[pair % raters],
                observed=observed,
                cohen_kappa=kappa,
                shared_items=len(places),
                shared_keys=len(keys),
                confusion=cross_count(one, other, (size, size)).tolist(),
            )
        )
    return found


def _count(ratings: Ratings) -> tuple[Integers, Floats]:
    """[items, categories] and [keys, tallies]."""
    _, first_rating, item = np.unique(ratings.item, return_index=True, return_inverse=True)
    counts = cross_count(item, ratings.label, (len(first_rating), len(ratings.categories)))
    return counts, _tallies(counts, np.unique(ratings.key[first_rating], return_inverse=True)[1])


def _tallies(counts: Integers, key: Integers) -> Floats:
    """[keys, tallies], from each item's count of each category."""
    size = counts.shape[1]
    tallies = np.zeros((int(key.max(initial=-1)) + 1, _CATEGORIES + 2 * size))
    # Whole numbers are summed before any division, so the order of items cannot move a digit.
    for raters, items in groups(counts.sum(axis=1)).items():
        chosen, keys = counts[items], len(tallies)
        rated = np.bincount(key[items], minlength=keys)
        labels = np.column_stack([np.bincount(key[items], column, keys) for column in chosen.T])
        tallies[:, _ITEMS] += rated
        tallies[:, _CATEGORIES + size :] += labels / raters
        if raters > 1:
            alike = np.bincount(key[items], (chosen * (chosen - 1)).sum(axis=1), keys)
            tallies[:, _SHARED] += rated
            tallies[:, _AGREEMENT] += alike / (raters * (raters - 1))
            tallies[:, _COINCIDENCES] += alike / (raters - 1)
            tallies[:, _CATEGORIES : _CATEGORIES + size] += labels
    return tallies


def _coefficients(sums: Floats) -> Floats:
    """[n, tallies] to [n, 4]: observed agreement, α, Fleiss' κ and AC1."""
    paired, shares = np.split(sums[:, _CATEGORIES:], 2, axis=1)
    observed = sums[:, _AGREEMENT] / sums[:, _SHARED]

    total = paired.sum(axis=1)
    unlike = (total - 1) * (total - sums[:, _COINCIDENCES])
    alpha = 1 - ratio(unlike, total**2 - (paired**2).sum(axis=1))

    chance = ((shares / sums[:, [_ITEMS]]) ** 2).sum(axis=1)
    gwet_chance = ratio(1 - chance, np.full_like(chance, shares.shape[1] - 1))
    return np.column_stack(
        [observed, alpha, _beyond(observed, chance), _beyond(observed, gwet_chance)]
    )


def _cohen(sums: Floats) -> Floats:
    items = sums[:, 0] + sums[:, 1]
    one, other = np.split(sums[:, 2:], 2, axis=1)
    observed = sums[:, 1] / items
    return np.column_stack([observed, _beyond(observed, (one * other).sum(axis=1) / items**2)])


def _beyond(observed: Floats, chance: Floats) -> Floats:
    return ratio(observed - chance, 1 - chance)


def _note(observed: Estimate, alpha: Estimate, prevalence: dict[str, float]) -> str:
    if observed.value is None:
        return "No item has two ratings, so there is nothing to compare."
    if alpha.value is None:
        return (
            "Every rating compared is the same category. Chance alone would then agree every "
            "time, so agreement beyond chance is undefined."
        )
    commonest = max(prevalence, key=prevalence.__getitem__)
    if observed.value - alpha.value >= 0.25 and min(observed.value, prevalence[commonest]) >= 0.7:
        return (
            f"α is far below the observed agreement because {prevalence[commonest]:.0%} of the "
            f"ratings are “{commonest}”. α and κ expect most of that agreement by chance, so a "
            "few disagreements weigh heavily; AC1 allows for a dominant category."
        )
    return ""
