"""The figure and tables of the page that asks whether a model may stand in."""

from annotate.figures import Column, Figure, Series, Table, charts, theme
from annotate.figures.table import Cell
from annotate.reports.pages.parts import LAYER, SHARE, stamped
from annotate.reports.selection import Selection
from annotate.reports.stand_in import SideBySide, StandIn
from annotate.scheme import CATEGORY_NAMES

_MODEL, _PEOPLE = "Model with people", "People with people"


def figures(result: StandIn, selection: Selection) -> list[Figure]:
    if not result.overall:
        return []
    layers = [one.layer for one in result.layers]
    alphas = {
        _MODEL: [one.model_with_people.krippendorff_alpha for one in result.layers],
        _PEOPLE: [one.among_people.krippendorff_alpha for one in result.layers],
    }
    series = [
        Series(name, layers, alphas[name], colour)
        for name, colour in ((_MODEL, theme.ORANGE), (_PEOPLE, theme.BLUE))
    ]
    ends = (end for each in alphas.values() for one in each for end in (one.low, one.value))
    domain = (min(0, *(end or 0 for end in ends)), 1)
    columns = [
        Column(f"{side}: {name}", style)
        for side in (_MODEL, _PEOPLE)
        for name, style in (("keys", ","), ("observed", SHARE), ("α", ".2f"))
    ]
    rows = [[one.layer, *_cells(one)] for one in result.layers]
    figure = Figure(
        "stand_in",
        "Agreement by layer",
        f"Krippendorff’s α on each prefix’s category. The answers of {result.rater} are "
        "model-labelled. Intervals are 95%, by bootstrap over keys.",
        Table([LAYER, *columns], [*rows, ["All", *_cells(result.overall)]]),
        lambda: charts.lines(series, "Layer", "Krippendorff’s α", ".2f", domain=domain),
    )
    return [stamped(figure, selection)]


def category_table(result: StandIn) -> Table:
    return Table(
        [
            Column("Category"),
            *(Column(name, SHARE) for name in ("Model’s share", "People’s share")),
            *(Column(f"α: {side.lower()}", ".2f") for side in (_MODEL, _PEOPLE)),
        ],
        [
            [
                *(CATEGORY_NAMES[one.category], one.model_share, one.people_share),
                *(one.model_with_people.krippendorff_alpha, one.among_people.krippendorff_alpha),
            ]
            for one in result.categories
        ],
    )


def people_table(result: StandIn) -> Table:
    verdicts = {True: "Yes", False: "Not shown", None: "Too few keys"}
    return Table(
        [
            *(Column("Left out"), Column("Keys", ",")),
            *(Column("Model wins", ".0%"), Column("Person wins", ".0%")),
            *(Column("p", ".2g"), Column("Adjusted p", ".2g"), Column("Fair replacement")),
        ],
        [
            [
                *(one.rater, one.keys, one.model_wins, one.person_wins),
                *(one.p_value, one.adjusted_p, verdicts[one.replaceable]),
            ]
            for one in result.test.people
        ],
    )


def _cells(both: SideBySide) -> list[Cell]:
    sides = both.model_with_people, both.among_people
    return [cell for one in sides for cell in (one.keys, one.observed, one.krippendorff_alpha)]
