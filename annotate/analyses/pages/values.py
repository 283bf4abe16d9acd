"""Whether values predict the token that follows their keys' triggers."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from annotate.analyses.by_depth import HALF_WIDTH, Curve, depth_figure, estimate
from annotate.analyses.report import Report
from annotate.figures import Column, Figure, Series, Table, charts, theme
from annotate.figures.table import Cell
from annotate.reports.pages.parts import count_of
from annotate.runs.key_spaces import same_units
from annotate.runs.models import Job, Run
from annotate.runs.stores import open_store
from annotate.web.errors import Conflict
from mining.analyses.memory_results import ValuesResult

SHOWS_KEYS = True
_SHOWN_FIRST = 15
_FEW_KEYS = 200
"""Of a layer. Agreement is a few percent at most, so fewer keys seldom show any."""


def report(job: Job, result: ValuesResult, query: Mapping[str, Any]) -> Report:
    layers = result["layers"]
    run = job.source_run or _run_on_the_same_text(job, result)
    confident = _with_top_triggers(run, result)
    fields = ("layer", "index", "token", "probability", "hits", "triggers", "precision")
    table = Table([Column(name) for name in fields], [[v[f] for f in fields] for v in confident])
    context = {
        "run": run,
        "confident": confident[:_SHOWN_FIRST],
        "more_confident": confident[_SHOWN_FIRST:],
        "keys": sum(layer["keys"] for layer in layers),
        "scored": sum(layer["scored"] for layer in layers),
        "agreeing": sum(layer["agreeing"] for layer in layers),
        "few_keys": max(layer["keys"] for layer in layers) < _FEW_KEYS,
    }
    figures = [_agreement(result, job.unit_name), _rank(result), _confidence(result, job.unit_name)]
    return Report(_finding(result, job.unit_name), figures, context, {"confident_values": table})


def _finding(result: ValuesResult, unit: str) -> str:
    layers = [layer for layer in result["layers"] if layer["scored"]]
    if not layers:
        return (
            f"Every {unit}'s top trigger ends its sentence, so no value had a next token to "
            "predict."
        )
    scored, agreeing = (sum(layer[name] for layer in layers) for name in ("scored", "agreeing"))
    start = f"A value's top token is the one after its {unit}'s top trigger for"
    if not agreeing:
        return f"{start} none of {scored:,} {unit}s."
    best = max(layers, key=lambda layer: layer["agreement"] or 0)
    shuffled = best["shuffled_agreement"]
    chance = "" if shuffled is None else f", against {shuffled:.2%} with values shuffled"
    return (
        f"{start} {agreeing:,} of {scored:,} {unit}s, and most often in layer "
        f"{best['layer']}: {best['agreement'] or 0:.2%}{chance}."
    )


def _agreement(result: ValuesResult, unit: str) -> Figure:
    layers = result["layers"]
    return depth_figure(
        "agreement",
        f"Values that predict their {unit}'s next token",
        f"The share of {unit}s whose value ranks first the token after their top trigger, with a "
        f"95% interval over {unit}s. Shuffled gives each {unit} the other values of its layer "
        "instead.",
        result,
        [
            Curve("Agreement", "agreement", theme.BLUE, "value_agreement"),
            Curve("Values shuffled", "shuffled_agreement", theme.GREY),
        ],
        f"Share of {unit}s",
        ".2%",
        more=[
            (Column(f"Agreeing {unit}s", ","), [layer["agreeing"] for layer in layers]),
            (
                Column(f"{unit.capitalize()}s with a next token", ","),
                [layer["scored"] for layer in layers],
            ),
        ],
        height=300,
    )


def _rank(result: ValuesResult) -> Figure:
    quartiles = [layer["rank_quartiles"] for layer in result["layers"]]
    return depth_figure(
        "rank",
        "Rank of the next token in the value",
        f"Among {result['vocabulary_size']:,} tokens, where 1 is the top and chance is the middle. "
        "The band is a 95% interval for the median, and the table has the quartiles. The paper's "
        "ranks are among another vocabulary.",
        result,
        [Curve("Median rank", "median_rank", theme.BLUE, "median_rank")],
        "Rank",
        ",.0f",
        more=[
            (Column(label, ",.0f"), [three[place] if three else None for three in quartiles])
            for label, place in (("Lower quartile", 0), ("Upper quartile", 2))
        ],
        width=HALF_WIDTH,
    )


def _confidence(result: ValuesResult, unit: str) -> Figure:
    bins = result["confidence"]
    shares = [estimate(one["agreement"], one["interval"]) for one in bins]
    ends = [float(f"{one['high'] * 100:.2g}") for one in bins]
    series = Series("Agreement", [f"{end:g}%" for end in ends], shares, theme.BLUE)
    columns = [Column("Top probability from", ".4%"), Column("To", ".4%"), count_of(unit)]
    rows: list[list[Cell]] = [
        [one["low"], one["high"], one["keys"], share]
        for one, share in zip(bins, shares, strict=True)
    ]
    return Figure(
        "confidence",
        "Agreement by the value's confidence",
        f"{unit.capitalize()}s of all layers, grouped by the probability that their value gives "
        f"its top token. Whiskers are 95% intervals over {unit}s.",
        Table([*columns, Column("Agreement", ".2%")], rows),
        lambda: charts.bars(
            [series], "Top probability, up to", f"Share of {unit}s", ".1%", width=HALF_WIDTH
        ),
    )


def _run_on_the_same_text(job: Job, result: ValuesResult) -> Run | None:
    """For an imported result: a run of the same weights and corpus has the same triggers."""
    same = Run.objects.filter(same_units(job), sign=result["sign"], state=Job.State.DONE)
    text = job.provenance.source.hash
    return next((run for run in same if text and run.provenance.source.hash == text), None)


def _with_top_triggers(run: Run | None, result: ValuesResult) -> list[dict[str, Any]]:
    values: list[dict[str, Any]] = [dict(value) for value in result["confident"]]
    if run:
        with suppress(Conflict):
            store = open_store(run)
            for value in values:
                with suppress(KeyError, IndexError):
                    value["trigger"] = store.key(value["layer"], value["index"]).triggers[0]
    return values
