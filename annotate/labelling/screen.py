"""What the labelling screen's template needs of a scheme: a study's, or one being edited."""

import json
from typing import Any, NamedTuple

from annotate.labelling.api.inputs import MAX_NOTE
from annotate.questions import MAX_TEXT, Question, QuestionType
from annotate.scheme import Scheme
from annotate.studies.patterns import MAX_DESCRIPTION


class Option(NamedTuple):
    json: str
    key: str
    """The digit that picks it. Past the tenth, only the arrow keys do."""
    shown: str
    words: str
    label: str


def screen_context(scheme: Scheme) -> dict[str, Any]:
    return {
        "scheme": scheme,
        "kinds": scheme.by_kind,
        "questions": [(question, _options(question)) for question in scheme.questions],
        "longest": {"description": MAX_DESCRIPTION, "note": MAX_NOTE, "response": MAX_TEXT},
    }


def _options(question: Question) -> list[Option]:
    values, scale = question.values, question.type == QuestionType.SCALE
    keys = dict(zip(values, "1234567890", strict=False))
    if scale and set(values) <= set(range(11)):
        # A point is on its own digit, and 10 on 0 where that is free.
        keys = {value: str(value)[-1] for value in values if value != 10 or 0 not in values}
    return [
        Option(
            json=json.dumps(value),
            key=keys.get(value, ""),
            shown=str(value).replace("-", "−") if scale else question.label(value),
            words=question.labels.get(str(value), ""),
            label=question.label(value),
        )
        for value in values
    ]
