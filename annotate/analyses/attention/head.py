"""One head: its statistics among the others', its tags and its exemplar sentences."""

from dataclasses import dataclass
from math import ceil
from statistics import fmean

from django.http import Http404

from annotate.analyses.attention.statistics import TAG_GROUPS, general, layers_of, of_tags
from annotate.analyses.by_depth import HALF_WIDTH
from annotate.figures import Column, Figure, Series, Table, charts, series_table, theme
from annotate.figures.table import Cell, show
from mining.analyses.attention.shape import MOST_TOKENS_DRAWN, AttentionResult, Exemplar, Head

_TAGS_DRAWN = 8
_SHADES = 8
"""As many as heads.css has."""


@dataclass(frozen=True)
class Piece:
    text: str
    weight: float
    shade: int
    is_target: bool
    is_source: bool


@dataclass(frozen=True)
class ShownExemplar:
    pieces: list[Piece]
    """Up to the token that attends."""
    rest: str
    weight: float
    document: str
    opening: str
    """The pieces' text, if it is short enough for the view of a typed sentence."""


def head_of(result: AttentionResult, layer: int, head: int) -> Head:
    layers = layers_of(result)
    if layer >= len(layers) or head >= len(layers[0]):
        raise Http404(f"This model has {len(layers)} layers of {len(layers[0])} heads.")
    return layers[layer][head]


def standing(result: AttentionResult, head: Head) -> Table:
    rows: list[list[Cell]] = []
    for one in general(result):
        others = [value for each in result["heads"] if (value := one.of(each)) is not None]
        own = one.of(head)
        rank = None if own is None else f"{1 + sum(v > own for v in others)} of {len(others)}"
        values = (own, fmean(others), one.of(result["baseline"]))
        rows.append([one.title, *(show(value, one.style).text for value in values), rank])
    labels = ("This head", "Mean of all heads", "Baseline", "Rank, from the highest")
    return Table([Column("Statistic"), *(Column(label, "s") for label in labels)], rows)


def tag_figures(result: AttentionResult, head: Head) -> list[Figure]:
    return [_tag_figure(result, head, group) for group in TAG_GROUPS if of_tags(result, group)]


def _tag_figure(result: AttentionResult, head: Head, group: str) -> Figure:
    tags = of_tags(result, group)
    names = sorted(tags, key=lambda tag: -(tags[tag].of(head) or 0))

    def series(shown: list[str]) -> list[Series]:
        baseline = [tags[tag].of(result["baseline"]) for tag in shown]
        return [
            Series("This head", shown, [tags[tag].of(head) for tag in shown], theme.BLUE),
            Series("Baseline", shown, baseline, theme.NEUTRAL),
        ]

    largest = series(names[:_TAGS_DRAWN])
    return Figure(
        group,
        TAG_GROUPS[group],
        "The head's largest shares. The table has them all.",
        series_table(series(names), Column("Tag"), ".1%"),
        lambda: charts.bars(
            largest, "", "Share of attention", ".1%", horizontal=True, width=HALF_WIDTH, height=220
        ),
    )


def shown_exemplar(exemplar: Exemplar) -> ShownExemplar:
    """A character that is split over tokens goes with the first, and takes all their weight."""
    text, ends = exemplar["text"], [end for _, end in exemplar["offsets"]]
    spans: dict[int, list[int]] = {}
    for place, end in enumerate(ends):
        spans.setdefault(end, []).append(place)
    pieces = []
    for start, (end, places) in zip([0, *spans], spans.items(), strict=False):
        weight = min(1.0, sum(exemplar["weights"][place] for place in places))
        shade = ceil(weight * _SHADES) if weight >= 0.02 else 0
        marks = exemplar["target"] in places, len(ends) - 1 in places
        pieces.append(Piece(text[start:end], weight, shade, *marks))
    opening = text[: ends[-1]] if len(ends) <= MOST_TOKENS_DRAWN else ""
    return ShownExemplar(
        pieces, text[ends[-1] :], exemplar["weight"], exemplar["document"], opening
    )
