import pytest

from tests.annotate.labelling.conftest import rater  # noqa: F401
from tests.support import factories, studies

CLARITY = {"name": "clarity", "text": "How clear?", "type": "scale", "min": 1, "max": 5}
SORT = {
    "name": "sort",
    "text": "What sort?",
    "type": "choice",
    "choices": ["word", "topic", "none"],
}
WHY = {"name": "why", "text": "Why?", "type": "text"}
QUESTIONS = [CLARITY | {"required": True, "labels": {"1": "Unclear", "5": "Clear"}}, SORT, WHY]
BASES = [
    {"name": "rhyme", "label": "Rhyme", "kind": "shallow", "hint": "A | sound", "example": "Day"},
    {"name": "submit", "label": "Giving in", "kind": "semantic", "hint": "", "example": ""},
]


@pytest.fixture
def asking(db):
    """Two keys, with patterns on its own bases, and questions."""
    return studies.study(factories.run(layers=2, keys=1), bases=BASES, questions=QUESTIONS)


@pytest.fixture
def only(db):
    """Two keys, with questions only."""
    return studies.study(factories.run(layers=2, keys=1), asks_patterns=False, questions=QUESTIONS)
