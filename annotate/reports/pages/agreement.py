"""The figures and tables of a report's page on agreement."""

from collections.abc import Callable
from dataclasses import replace
from heapq import nlargest

from annotate.figures import Column, Figure, Link, Series, Table, charts, theme
from annotate.figures.table import Cell
from annotate.reports.agreement import RaterPair, StudyAgreement
from annotate.reports.pages.parts import (
    LAYER,
    SHARE,
    address,
    keys_address,
    stamped,
)
from annotate.reports.selection import Selection
from annotate.scheme import CATEGORY_NAMES
from annotate.stats.agreement import Agreement
from annotate.stats.estimate import FEW_KEYS
from annotate.stats.matching import PatternAgreement
from annotate.studies.models import Study
from mining.key_space import KEY

_PAIRS_DRAWN = 15
_PATTERN_COLUMNS = [
    Column("Pattern F1", ".2f"),
    Column("Same kind", SHARE),
    Column("Both “no pattern”", ","),
]


def _bootstrap(unit: str) -> str:
    return f"Intervals are 95%, by bootstrap; ≈ marks those from under {FEW_KEYS} {unit}s."


def figures(study: Study, result: StudyAgreement, selection: Selection) -> list[Figure]:
    if not result.prefixes.shared_keys:
        return []
    keys, unit = keys_address(study.pk, selection), study.source(selection.run).run.unit_name
    found = [_by_layer(result, keys, unit)] if selection.layer is None else []
    role = selection.role
    found += [_confusion(result.prefixes, role), _by_pair(result.pairs, keys, unit, role)]
    return [stamped(figure, selection) for figure in found]


def layer_links(study: Study, selection: Selection) -> list[tuple[str, str, bool]]:
    """Label, address and whether it is on view, for all layers together and for each alone."""
    return [
        (
            "All layers" if layer is None else str(layer),
            address("agreement", study.pk, replace(selection, layer=layer)),
            layer == selection.layer,
        )
        for layer in (None, *range(study.source(selection.run).run.layers))
    ]


def pair_table(pairs: list[RaterPair], unit: str = KEY) -> Table:
    return Table(
        [Column("Raters"), *_shared(unit), Column("Cohen’s κ", ".2f"), *_PATTERN_COLUMNS],
        [
            [
                *(_name(pair), pair.prefixes.shared_keys),
                *(pair.prefixes.observed, pair.prefixes.cohen_kappa, *_cells(pair.patterns)),
            ]
            for pair in pairs
        ],
    )


def _shared(unit: str) -> list[Column]:
    return [Column(f"Shared {unit}s", ","), Column("Observed", SHARE)]


def _name(pair: RaterPair) -> str:
    return f"{pair.prefixes.first} and {pair.prefixes.second}"


def _cells(patterns: PatternAgreement) -> list[Cell]:
    return [patterns.f1, patterns.kind_agreement, patterns.no_pattern_keys]


def _by_layer(result: StudyAgreement, keys: Callable[..., str], unit: str) -> Figure:
    layers = result.layers
    places = [one.layer for one in layers]
    links = [keys(layer=layer) for layer in places]
    drawn = {
        "Krippendorff’s α": [one.prefixes.krippendorff_alpha for one in layers],
        "Observed agreement": [one.prefixes.observed for one in layers],
        "Pattern F1": [one.patterns.f1 for one in layers],
    }
    lowest = min(end for one in drawn["Krippendorff’s α"] for end in (one.low or 0, one.value or 0))

    def panel(name: str) -> charts.Chart:
        series = [Series(name, places, drawn[name], theme.BLUE, links=links)]
        domain = (min(lowest, 0), 1)
        return charts.lines(series, "Layer", "", ".2f", domain=domain, width=270, height=200)

    def row(name: Cell, of: Agreement, patterns: PatternAgreement) -> list[Cell]:
        coefficients = (of.krippendorff_alpha, of.fleiss_kappa, of.gwet_ac1)
        return [name, of.shared_keys, of.observed, *coefficients, *_cells(patterns)]

    rows = [
        row(Link(one.layer, keys(layer=one.layer)), one.prefixes, one.patterns) for one in layers
    ]
    names = ("Krippendorff’s α", "Fleiss’ κ", "Gwet’s AC1")
    return Figure(
        "agreement_by_layer",
        "Agreement by layer",
        f"Select a point to see the layer’s {unit}s. {_bootstrap(unit)}",
        Table(
            [LAYER, *_shared(unit), *(Column(n, ".2f") for n in names), *_PATTERN_COLUMNS],
            [*rows, row("All", result.prefixes, result.patterns)],
        ),
        lambda: charts.panels({name: panel(name) for name in drawn}, columns=3),
        wide=True,
    )


def _confusion(result: Agreement, role: str) -> Figure:
    names = [CATEGORY_NAMES[category] for category in result.categories]
    counted = zip(names, result.confusion, result.prevalence.values(), strict=True)
    shares = [[count / sum(row) if any(row) else None for count in row] for row in result.confusion]
    return Figure(
        "confusion",
        "Which categories are confused",
        f"When one {role} put a prefix in a row’s category, where the other put it. The table "
        "counts every two ratings of a prefix once in each order, so that nobody comes first. "
        "Prevalence is a category’s share of all labelled prefixes.",
        Table(
            [
                Column(f"One {role}"),
                *(Column(n, ",") for n in names),
                Column("Prevalence", SHARE),
            ],
            [[name, *counts, prevalence] for name, counts, prevalence in counted],
        ),
        lambda: charts.heat_map(
            shares,
            names,
            names,
            f"The other {role}",
            f"One {role}",
            "Share of the row",
            ".0%",
            domain=(0, 1),
            numbers=True,
            cell=(92, 48),
        ),
    )


def _by_pair(pairs: list[RaterPair], keys: Callable[..., str], unit: str, role: str) -> Figure:
    drawn = nlargest(_PAIRS_DRAWN, pairs, key=lambda pair: pair.prefixes.shared_keys)
    names = [_name(pair) for pair in drawn]
    links = [keys(labelled_by=[one.prefixes.first, one.prefixes.second]) for one in drawn]
    kappas = [one.prefixes.cohen_kappa for one in drawn]
    series = [
        Series("Cohen’s κ", names, kappas, links=links),
        Series("Pattern F1", names, [one.patterns.f1 for one in drawn], theme.SKY, links=links),
    ]
    domain = (min(end for one in kappas for end in (0, one.low or 0, one.value or 0)), 1)
    cut = f" The chart has the {_PAIRS_DRAWN} pairs that share most." * (len(pairs) > len(drawn))
    return Figure(
        "agreement_by_pair",
        "Agreement by pair",
        f"Each pair of {role}s, on the {unit}s that both answered. {_bootstrap(unit)}{cut}",
        pair_table(pairs, unit),
        lambda: charts.bars(series, "", "", ".2f", domain=domain, horizontal=True, width=400),
    )
