"""A study's methods, for a paper.

Each claim comes from what was recorded with the run and with the answers behind the figures, never
from the study's settings as they stand. Where nothing was recorded, the text says so.
"""

from annotate.reports.labels import Labels
from annotate.reports.methods import counting, labelling, recruiting, sample, triggers
from annotate.reports.overview import Overview
from annotate.reports.selection import Selection


def methods_sentences(used: Labels, selection: Selection, result: Overview) -> list[str]:
    """`used` are the answers that `selection` chooses, and `result` is computed from them."""
    return [
        *sample.sentences(used),
        *triggers.sentences(used),
        *labelling.sentences(used, selection, result),
        *recruiting.sentences(used, selection),
        *counting.sentences(used, selection, result),
    ]
