"""The rows of the table `estimates`: the report's shares, by people alone and assisted."""

from collections.abc import Iterator
from typing import Any

from annotate.exports.contents import Contents, Item
from annotate.reports.assisted import AssistedShares, assisted
from annotate.reports.distribution import Shares, distribution
from annotate.reports.labels import StudyData
from annotate.reports.selection import Selection
from annotate.stats.categories import CATEGORIES

Rows = Iterator[tuple[Any, ...]]


def rows(contents: Contents, _: list[Item]) -> Rows:
    study = contents.study
    for run, source in study.sources if study.asks_patterns else ():
        labels = StudyData(study, run=run.pk).select()
        own, helped = distribution(labels), assisted(labels, Selection())[0]
        for layer, alone in [*enumerate(own.layers), (None, own.overall)]:
            yield from _of(alone, source, layer, "people", None, None)
        if helped:
            for layer, one in [*enumerate(helped.layers), (None, helped.overall)]:
                yield from _of(one, source, layer, "assisted", helped.helper, one.predicted_keys)


def _of(shares: Shares | AssistedShares, *about: Any) -> Rows:
    for category in CATEGORIES if shares.keys else ():
        share = shares.of(category)
        yield *about, shares.keys, category, share.value, share.low, share.high
