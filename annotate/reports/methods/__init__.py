"""A study's methods, for a paper.

Each claim comes from what was recorded with the run and with the answers behind the figures, never
from the study's settings as they stand. Where nothing was recorded, the text says so.
"""

from collections.abc import Sequence

from annotate.reports.labels import Labels
from annotate.reports.methods import (
    asking,
    assisted,
    counting,
    labelling,
    mixing,
    model_raters,
    recruiting,
    sample,
    triggers,
)
from annotate.reports.overview import Overview
from annotate.reports.questions import QuestionResult
from annotate.reports.selection import Selection


def methods_sentences(
    used: Labels, selection: Selection, *results: Overview, questions: Sequence[QuestionResult] = ()
) -> list[str]:
    """`used` are the answers that `selection` chooses. `results` has each source's figures."""
    on_questions = list(asking.statistics(questions, used.data.unit))
    if not used.data.study.is_mixed:
        [result] = results
        helped = assisted.sentences(result.assisted, used.data.unit)
        return [*_of_source(used), *_of_study(used, selection, result), *helped, *on_questions]
    sentences = list(mixing.design(used))
    for data, result in zip(used.data.by_source, results, strict=True):
        sentences += [f"Source “{data.sources[0].name}”.", *_of_source(data.answered(selection))]
        sentences += assisted.sentences(result.assisted, data.unit)
    # A statistic is described if any source has it.
    shared = dict.fromkeys(s for result in results for s in _of_study(used, selection, result))
    return [*sentences, "All sources.", *shared, *mixing.comparison(used), *on_questions]


def _of_source(used: Labels) -> list[str]:
    return [*sample.sentences(used), *triggers.sentences(used), *model_raters.sentences(used.data)]


def _of_study(used: Labels, selection: Selection, result: Overview) -> list[str]:
    return [
        *labelling.sentences(used, selection, result),
        *recruiting.sentences(used, selection),
        *counting.sentences(used, selection, result),
    ]
