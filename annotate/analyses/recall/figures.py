"""A relation's figures: where its logit comes from, its classes of heads, and their knock-outs."""

from collections.abc import Sequence
from typing import Any

from annotate.analyses.by_depth import HALF_WIDTH, estimate
from annotate.analyses.head_grid import head_grid
from annotate.figures import Column, Figure, Series, Table, charts, series_table, theme
from annotate.figures.table import Cell
from mining.analyses.recall.shape import GROUPS, HEAD_KINDS, Head, Mechanism, Relation

LOGIT = "Centred logit"
HEADS_COLOUR, BLOCKS_COLOUR = theme.BLUE, theme.ORANGE
SOURCES = {
    "start": "Start token",
    "subject": "Subject",
    "relation": "Relation",
    "end": "Last token",
}
MECHANISMS = {
    "subject": "Subject heads",
    "relation": "Relation heads",
    "mixed": "Mixed heads",
    "mlps": "Feed-forward blocks",
    "sum": "Their sum",
}
_COLOURS = {
    "start": theme.GREY,
    "subject": theme.BLUE,
    "relation": theme.GREEN,
    "end": theme.SKY,
    "mixed": theme.PINK,
}
_REMOVED = {"output": "whole output", "subject": "from the subject"}
_HEADS_DRAWN = 20


def drawn_from(head: Any, source: str = "") -> float:
    """A head's attribution from one source group, or from all."""
    return float(head[source] if source else sum(head[group] for group in GROUPS))


def _by_layer(relation: Relation, source: str) -> list[list[float]]:
    values = [drawn_from(head, source) for head in relation["heads"]]
    width = len(values) // len(relation["mlps"])
    return [values[at : at + width] for at in range(0, len(values), width)]


def layers_figure(relation: Relation) -> Figure:
    layers = range(len(relation["mlps"]))
    series = [
        Series(
            f"Heads, from the {label.lower()}",
            layers,
            [sum(row) for row in _by_layer(relation, source)],
            _COLOURS[source],
        )
        for source, label in SOURCES.items()
    ]
    series.append(Series("Feed-forward block", layers, relation["mlps"], BLOCKS_COLOUR))
    return Figure(
        "layers",
        "What each layer adds to the answer",
        "Direct attribution, averaged over the kept facts. The heads' part is split by the tokens "
        "that they read.",
        series_table(series, Column("Layer"), ".2f"),
        lambda: charts.stacked_bars(series, "Layer", LOGIT, ".2f", domain=None, width=880),
    )


def heads_figure(relation: Relation, source: str) -> Figure:
    read = f"the {SOURCES[source].lower()}" if source else "all tokens"
    return head_grid(
        "Attribution of each head",
        f"What each head adds to the answer from {read}, averaged over the kept facts.",
        _by_layer(relation, source),
        LOGIT,
        ".2f",
        diverging=True,
    )


def heads_table(heads: Sequence[Head]) -> Table:
    rows: list[list[Cell]] = [
        [
            f"Layer {head['layer']}, head {head['head']}",
            head["kind"],
            *(drawn_from(head, source) for source in ("", *SOURCES)),
        ]
        for head in heads
    ]
    numbers = (Column(label, ".2f") for label in ("Attribution", *SOURCES.values()))
    return Table([Column("Head"), Column("Class"), *numbers], rows)


def classes_figure(relation: Relation, threshold: object) -> Figure:
    classed = sorted((h for h in relation["heads"] if h["kind"]), key=drawn_from, reverse=True)
    shown = classed[:_HEADS_DRAWN]
    names = [f"{head['layer']}.{head['head']}" for head in shown]
    kinds = [str(head["kind"])[: None if len(shown) <= 10 else 1] for head in shown]
    series = [
        Series(label, names, [drawn_from(head, source) for head in shown], _COLOURS[source])
        for source, label in SOURCES.items()
    ]
    return Figure(
        "classes",
        "Subject, relation and mixed heads",
        f"The {len(classed)} largest heads. A subject head draws over {threshold} "
        "times more from the subject than from the relation, and a relation head the reverse.",
        heads_table(classed),
        lambda: charts.stacked_bars(
            series,
            "Layer.head",
            LOGIT,
            ".2f",
            domain=None,
            notes=kinds,
            width=HALF_WIDTH,
            height=250,
        ),
    )


def additivity_figure(mechanisms: Sequence[Mechanism]) -> Figure:
    names = [MECHANISMS[one["name"]] for one in mechanisms]
    others = [one["other_answers"] for one in mechanisms]
    series = [
        Series("The answer", names, [one["attribution"] for one in mechanisms], theme.BLUE),
        Series("The relation's other answers", names, others, theme.NEUTRAL),
    ]
    return Figure(
        "additivity",
        "How the mechanisms add up",
        "A mechanism that lifts the other answers as much as the right one knows only what kind "
        "of thing is asked for. One that lifts the right answer alone tells them apart.",
        series_table(series, Column("Mechanism"), ".2f"),
        lambda: charts.bars(series, "", LOGIT, ".2f", horizontal=True, width=700),
    )


def knockouts_figure(relation: Relation) -> Figure:
    trials = relation["knockouts"]
    names = [f"{MECHANISMS[one['kind']]}, {_REMOVED[one['removed']]}" for one in trials]
    measured = [estimate(one["measured"], one["interval"]) for one in trials]
    series = [
        Series("Attributed", names, [one["attributed"] for one in trials], theme.NEUTRAL),
        Series("Measured", names, measured, theme.RED),
    ]
    columns = [Column("Removed"), Column("Heads", ","), *(Column(s.label, ".2f") for s in series)]
    columns += [Column(f"Answer first, {when}", ".0%") for when in ("before", "after")]
    rows: list[list[Cell]] = [
        [name, one["heads"], one["attributed"], change, one["top_before"], one["top_after"]]
        for name, one, change in zip(names, trials, measured, strict=True)
    ]
    return Figure(
        "knockouts",
        "Knock-outs",
        "The change in the answer's logit when a class's write to the last position is removed, "
        "or only what it reads from the subject. The two bars differ where later layers make up "
        "for the loss or build on what was lost. Whiskers are 95% intervals over facts.",
        Table(columns, rows),
        lambda: charts.bars(
            series, "", "Change in centred logit", ".2f", horizontal=True, width=280
        ),
    )


def thresholds_figure(relation: Relation) -> Figure:
    sweep = relation["thresholds"]
    names = [f"{row['threshold']:g}" for row in sweep]
    series = [
        Series(MECHANISMS[kind], names, [len(row[kind]) for row in sweep], _COLOURS[kind])
        for kind in HEAD_KINDS
    ]
    return Figure(
        "thresholds",
        "How the classes move with the threshold",
        "The threshold is a choice, not a finding. The table names the heads of each class.",
        Table(
            [Column("Threshold"), *(Column(one.label) for one in series)],
            # "9.10" alone would be the number 9.1 to a spreadsheet.
            [
                [name, *(", ".join(f"L{h.replace('.', 'H')}" for h in row[k]) for k in HEAD_KINDS)]
                for name, row in zip(names, sweep, strict=True)
            ],
        ),
        lambda: charts.stacked_bars(
            series, "Threshold", "Heads", ".0f", domain=None, width=HALF_WIDTH, height=250
        ),
    )
