"""The figures of a report's first page."""

from collections.abc import Callable

from annotate.figures import (
    Column,
    Figure,
    Link,
    Series,
    Table,
    charts,
    published,
    relative_depth,
    theme,
)
from annotate.figures.table import Cell
from annotate.reports.assisted import Assisted
from annotate.reports.controls import Control, LayerBaseline, in_points
from annotate.reports.distribution import Distribution
from annotate.reports.overview import Overview
from annotate.reports.pages.assisted import assisted_bars, assisted_figure
from annotate.reports.pages.parts import (
    DEPTH,
    LAYER,
    SHARE,
    SHARE_COLUMNS,
    TASK_COLOURS,
    count_of,
    depth_series,
    keys_address,
    stamped,
)
from annotate.reports.selection import Selection
from annotate.runs.models import Run
from annotate.scheme import CATEGORY_NAMES
from annotate.studies.models import Study

Address = Callable[..., str]


def figures(study: Study, result: Overview, selection: Selection) -> list[Figure]:
    """A figure with nothing to show is left out."""
    keys, run = keys_address(study.pk, selection), study.source(selection.run).run
    found = []
    if result.distribution.overall.keys:
        found.append(_stacked(result.distribution, result.assisted, keys))
        found += [make(result.distribution, keys) for make in (_published, _patterns)]
    if result.assisted:
        found.append(assisted_figure(result.assisted, result.distribution))
    if any(control.decoy and control.keys for control in result.controls):
        found.append(_decoys(result.controls, keys, run.unit_name))
    source = Selection(run=selection.run, source_name=selection.source_name)
    baseline = stamped(_baseline(result.last_token_baseline, run), source)
    return [*(stamped(figure, selection) for figure in found), baseline]


def _stacked(result: Distribution, assisted: Assisted | None, keys: Address) -> Figure:
    layers, unit = result.layers, result.unit
    series = [
        Series(
            name,
            [layer.layer for layer in layers],
            [layer.of(category) for layer in layers],
            theme.CATEGORY_COLOURS[category],
            links=[keys(layer=layer.layer, category=category) for layer in layers],
        )
        for category, name in CATEGORY_NAMES.items()
    ]
    named = [(Link(one.layer, keys(layer=one.layer)), one) for one in layers]
    rows: list[list[Cell]] = [
        [name, one.keys, one.answers, *map(one.of, CATEGORY_NAMES)]
        for name, one in [*named, (Link("All", keys()), result.overall)]
    ]
    sides = f"Left: people alone. Right, paler: assisted by {assisted.helper}" if assisted else ""
    return Figure(
        "distribution",
        "Patterns by layer",
        "The share of prefixes that lie in shallow patterns only, in semantic ones only, in both "
        f"or in none, averaged over a {unit}’s raters and then over the layer’s {unit}s. Above "
        f"each bar is its number of {unit}s; select a bar to see them. Small figures in the table "
        f"are 95% intervals over {unit}s. One {unit} gives no interval."
        + " The paler bars are the assisted estimates, whose table is below."
        * bool(assisted),
        Table([LAYER, count_of(unit), Column("Answers", ","), *SHARE_COLUMNS], rows),
        lambda: charts.stacked_bars(
            series,
            "Layer",
            "Share of prefixes",
            SHARE,
            notes=[f"{'n = ' if len(layers) <= 16 else ''}{layer.keys}" for layer in layers],
            beside=assisted_bars(assisted),
            sides=sides,
            width=max(760, 22 * len(layers)),
        ),
        wide=True,
    )


def _published(result: Distribution, keys: Address) -> Figure:
    def panel(category: str) -> charts.Chart:
        series = [
            depth_series("This study", result.layers, category, keys, theme.BLUE),
            published.series(category, colour=theme.GREY),
        ]
        return charts.lines(series, charts.DEPTH, "", SHARE, domain=(0, 1), width=250, height=130)

    rows: list[list[Cell]] = [
        ["This study", one.layer, one.depth, *map(one.of, CATEGORY_NAMES)] for one in result.layers
    ]
    paper = [published.series(category) for category in CATEGORY_NAMES]
    for layer in range(len(paper[0].y)):
        depth = relative_depth(layer, len(paper[0].y))
        rows.append([published.CITATION, layer, depth, *(curve.y[layer] for curve in paper)])
    return Figure(
        "published",
        "Beside the published result",
        f"The same shares, with their 95% intervals as bands, from the first layer (0) to the last "
        f"(1). {published.NOTE} It had 10 keys a layer and one annotator a key.",
        Table([Column("Source"), Column("Layer, from 0", "d"), DEPTH, *SHARE_COLUMNS], rows),
        lambda: charts.panels(
            {name: panel(category) for category, name in CATEGORY_NAMES.items()}, shared_legend=True
        ),
    )


def _patterns(result: Distribution, keys: Address) -> Figure:
    layers, unit = result.layers, result.unit
    places = [layer.layer for layer in layers]
    links = [keys(layer=layer) for layer in places]
    per_key = f"Patterns a {unit}"
    coverage = Series("Coverage", places, [one.coverage for one in layers], links=links)
    count = Series("Patterns", places, [one.patterns_per_key for one in layers], links=links)
    named = [
        *zip(map(Link, places, links), layers, strict=True),
        (Link("All", keys()), result.overall),
    ]
    return Figure(
        "coverage",
        f"Coverage and patterns for each {unit}",
        "Coverage is the share of prefixes in at least one pattern. Bands are 95% intervals over "
        f"{unit}s. {published.CITATION} found 3.6 patterns a key, covering 65–80% of prefixes.",
        Table(
            [
                *(LAYER, count_of(unit), Column("Coverage", SHARE)),
                *(Column(per_key, ".2f"), Column("Any pattern found", SHARE)),
            ],
            [[name, s.keys, s.coverage, s.patterns_per_key, s.any_pattern] for name, s in named],
        ),
        lambda: charts.panels(
            {
                "Coverage": charts.lines(
                    [coverage], "Layer", "", SHARE, domain=(0, 1), width=560, height=120
                ),
                per_key: charts.lines([count], "Layer", "", ".2f", width=560, height=120),
            },
            columns=1,
        ),
    )


def _decoys(controls: list[Control], keys: Address, unit: str) -> Figure:
    measures = ["Any pattern found", "Coverage", "Last-token baseline"]
    links = [keys(decoy=one.decoy) if one.decoy else keys() for one in controls]
    series = [
        Series(
            f"{one.label} (n = {one.keys:,})",
            measures,
            [one.any_pattern, one.coverage, one.last_token_baseline],
            TASK_COLOURS[one.decoy],
            links=[link] * len(measures),
        )
        for one, link in zip(controls, links, strict=True)
    ]
    columns = [Column("Tasks"), Column("Labelled", ","), *(Column(m, SHARE) for m in measures)]
    rows: list[list[Cell]] = [
        [Link(one.label, link), one.keys, *curve.y, one.patterns_per_key, *_gap(one)]
        for one, link, curve in zip(controls, links, series, strict=True)
    ]
    lead = Column(f"{unit.capitalize()}s’ lead in coverage, in points", "+.1f")
    columns += [Column(f"Patterns a {unit}", ".2f"), lead, Column("p", ".4f")]
    return Figure(
        "decoys",
        f"{unit.capitalize()}s against decoys",
        "".join(f"{one.finding} " for one in controls if one.finding)
        + "People find patterns in noise, so raters also labelled random prefixes and the triggers "
        f"of random directions without knowing it. What {unit}s share with these is not special "
        f"to {unit}s. Whiskers are 95% intervals. Decoys enter no other figure.",
        Table(columns, rows),
        lambda: charts.bars(series, "", "Share", SHARE, domain=(0, 1), width=520, height=340),
    )


def _gap(control: Control) -> list[Cell]:
    gap = control.coverage_gap
    return [in_points(gap.difference), gap.p_value] if gap else [None, None]


def _baseline(layers: list[LayerBaseline], run: Run) -> Figure:
    places, unit = [one.layer for one in layers], run.unit_name
    # By address, because the explorer is an app above this one.
    links = [f"/runs/{run.pk}/keys/?layer={layer}" for layer in places]
    shares = [one.share for one in layers]
    series = [Series(f"The study’s {unit}s", places, shares, theme.PINK, False, links)]
    columns = [LAYER, count_of(unit), Column("Baseline", SHARE)]
    rows: list[list[Cell]] = [
        [Link(one.layer, link), one.keys, one.share]
        for one, link in zip(layers, links, strict=True)
    ]
    if any(one.mined_keys > one.keys for one in layers):
        mined = [one.mined_share for one in layers]
        series.append(Series(f"All the run’s {unit}s", places, mined, theme.GREY, True, links))
        columns += [
            Column(f"{unit.capitalize()}s in the run", ","),
            Column("Their baseline", SHARE),
        ]
        for row, one in zip(rows, layers, strict=True):
            row += [one.mined_keys, one.mined_share]
    return Figure(
        "baseline",
        "Last-token baseline (machine-made)",
        f"The share of a {unit}’s prefixes whose last token ends at least 3 of them: the simplest "
        f"shallow pattern, counted with no one’s judgement. It covers all of the study’s "
        f"{unit}s, labelled or not. The band is a 95% interval over {unit}s.",
        Table(columns, rows),
        lambda: charts.lines(
            series,
            "Layer",
            "Prefixes that share a last token",
            SHARE,
            domain=(0, 1),
            width=520,
            height=360,
        ),
    )
