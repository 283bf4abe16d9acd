"""The figures of a report's page on experts."""

from annotate.figures import Column, Figure, Link, Series, Table, charts, theme
from annotate.figures.table import Cell
from annotate.reports.distribution import Shares
from annotate.reports.experts import ByExpert
from annotate.reports.pages.parts import KEYS, SHARE, SHARE_COLUMNS, keys_address, stamped
from annotate.reports.selection import Selection
from annotate.scheme import CATEGORY_NAMES
from annotate.studies.models import Study

_MOST_DRAWN = 40


def figures(study: Study, result: ByExpert, selection: Selection) -> list[Figure]:
    if not result.experts:
        return []
    keys = keys_address(study.pk, selection)
    groups = _figure(
        "expert_groups",
        "Routed experts, shared experts and dense layers",
        "A routed expert meets only the tokens that are sent to it, and a shared one meets all.",
        [(Link(one.group, ""), one) for one in result.groups],
    )
    experts = _figure(
        "experts",
        "Patterns by expert",
        "Each layer has its own experts, numbered from 0. One key gives no interval.",
        [
            (Link(f"Layer {e.layer}, {e.expert}", keys(layer=e.layer, expert=e.expert)), e)
            for e in result.experts
        ],
    )
    return [stamped(groups, selection), stamped(experts, selection)]


def _figure(name: str, title: str, caption: str, named: list[tuple[Link, Shares]]) -> Figure:
    drawn = named
    if len(named) > _MOST_DRAWN:
        drawn = sorted(named, key=lambda pair: -pair[1].keys)[:_MOST_DRAWN]
        caption += f" The chart has the {_MOST_DRAWN} with most keys, and the table has all."
    series = [
        Series(
            CATEGORY_NAMES[category],
            [str(link.value) for link, _ in drawn],
            [shares.of(category) for _, shares in drawn],
            theme.CATEGORY_COLOURS[category],
        )
        for category in ("shallow", "semantic")
    ]
    rows: list[list[Cell]] = [
        [link, shares.keys, shares.coverage, *map(shares.of, CATEGORY_NAMES)]
        for link, shares in named
    ]
    return Figure(
        name,
        title,
        f"{caption} Intervals are 95%, over keys.",
        Table([Column("Keys of"), KEYS, Column("Coverage", SHARE), *SHARE_COLUMNS], rows),
        lambda: charts.bars(
            series, "", "Share of prefixes", SHARE, domain=(0, 1), horizontal=True, width=620
        ),
        wide=True,
    )
