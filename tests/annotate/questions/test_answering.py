"""Making a study with its own scheme, and answering it, through the API."""

import pytest

from annotate.questions import Question
from annotate.studies.models import Annotation, Pattern, Study
from tests.annotate.questions.conftest import BASES, CLARITY, SORT, WHY
from tests.support import factories
from tests.support.raters import API, pattern

ROOT = "/api/v1/studies/"


def test_a_study_is_made_with_its_own_bases_and_questions(db, admin, api):
    run = factories.run(layers=1, keys=1)
    bases = [{"name": "rhyme", "label": "Rhyme", "kind": "semantic"}]
    made = api(admin).post(ROOT, {"run": run.pk, "bases": bases, "questions": [CLARITY]}).json()
    assert made["basis_rule"] == {"rhyme": "semantic"}
    assert made["questions"] == [CLARITY | {"required": False}]
    study = Study.objects.get(pk=made["id"])
    text = study.guidelines.get().text
    assert "| Rhyme |" in text
    assert "Worked examples" not in text
    assert not study.practice_keys.exists()

    as_a_form = api(admin).post(ROOT, {"run": run.pk}, format="multipart").json()
    assert (as_a_form["asks_patterns"], len(as_a_form["bases"])) == (True, 5)

    for fault, cause in [
        ({"questions": [CLARITY, CLARITY]}, "Two questions are named “clarity”"),
        ({"questions": [CLARITY | {"max": 1}]}, "2 to 11"),
        ({"questions": [CLARITY | {"max": 12}]}, "2 to 11"),
        ({"questions": [CLARITY | {"labels": {"6": "x"}}]}, "no response"),
        ({"questions": [CLARITY | {"choices": ["a", "b"]}]}, "takes no choices"),
        ({"questions": [CLARITY | {"name": "a b"}]}, "Start with a letter"),
        ({"questions": [WHY | {"type": "scale"}]}, "needs min and max"),
        ({"questions": [WHY | {"text": "a\0"}]}, "Null"),
        ({"questions": [SORT | {"choices": ["a", "A"]}]}, "twice"),
        ({"questions": [WHY] * 21}, "20"),
        ({"bases": [BASES[0] | {"name": "layer"}]}, "option of the report"),
        ({"bases": [BASES[0] | {"kind": "deep"}]}, "deep"),
        ({"bases": BASES, "basis_rule": {"topic": "shallow"}}, "rhyme, submit"),
        ({"asks_patterns": False}, "at least one question"),
        ({"asks_patterns": False, "questions": [WHY], "verification": True}, "Turn them off"),
    ]:
        refused = api(admin).post(ROOT, {"run": run.pk} | fault)
        assert refused.status_code == 400, fault
        assert cause in refused.content.decode(), fault
    assert Study.objects.count() == 2


def test_responses_are_drafted_checked_and_revised(asking, rater):
    one = rater(asking)
    sheet = one.claim()
    assert [question["name"] for question in sheet["study"]["questions"]] == [
        "clarity",
        "sort",
        "why",
    ]
    draft = {"patterns": [], "responses": {"why": "half a thou"}}
    assert one.save(sheet, draft=draft).status_code == 200
    sheet = one.read(sheet)
    assert sheet["draft"]["responses"] == {"why": "half a thou"}

    for responses, cause in [
        ({}, "“clarity” needs a response"),
        *(({"clarity": wrong}, "from 1 to 5") for wrong in (0, 6, 2.5, True, "high")),
        ({"clarity": [4]}, "a number or a text"),
        ({"clarity": 4, "sort": "other"}, "one of “word”"),
        ({"clarity": 4, "why": 3}, "text of up to"),
        ({"clarity": 4, "why": "a\0"}, "NUL"),
        ({"clarity": 4, "why": "a" * 2001}, "2,000"),
        ({"clarity": 4, "clarty": 4}, "no question 'clarty'"),
    ]:
        refused = one.submit(sheet, responses=responses)
        assert refused.status_code == 400
        assert cause in refused.content.decode(), responses
    silent = {"revision": sheet["revision"], "responses": {"clarity": 4}}
    refused = one.client.post(f"{API}/assignments/{sheet['id']}/submit/", silent)
    assert "asks for patterns too" in refused.text
    assert not Annotation.objects.exists()
    assert one.read(sheet)["draft"] == sheet["draft"]

    given = {"clarity": 4.0, "sort": None, "why": " "}
    assert one.submit(sheet, pattern(kind="", basis="submit"), responses=given).status_code == 200
    assert list(Pattern.objects.values_list("kind", "basis")) == [("semantic", "submit")]
    one.submit(one.read(sheet), responses={"clarity": 2, "sort": "none"})
    stored = [annotation.responses for annotation in Annotation.objects.all()]
    assert stored == [{"clarity": 4}, {"clarity": 2, "sort": "none"}]
    assert type(stored[0]["clarity"]) is int
    assert one.read(sheet)["answer"]["responses"] == stored[1]


def test_a_study_of_questions_only_takes_no_patterns(only, rater, pages):
    one = rater(only)
    sheet = one.claim()
    assert "takes no patterns" in one.submit(sheet, pattern(), responses={"clarity": 1}).text
    body = {"responses": {"clarity": 5}}
    assert one.client.post(f"{API}/assignments/{sheet['id']}/submit/", body).status_code == 200
    history = pages(one.user).get(f"/label/{only.pk}/history/").text
    assert "5 (Clear)" in history
    assert "No pattern" not in history
    assert "pattern" not in only.guidelines.get().text.lower()


@pytest.mark.parametrize(
    ("low", "high", "keys"),
    [(1, 5, "12345"), (0, 3, "0123"), (1, 10, "1234567890"), (0, 10, "0123456789"), (-1, 1, "123")],
)
def test_a_point_of_a_scale_is_on_its_own_digit(low, high, keys):
    from annotate.labelling.screen import screen_context
    from annotate.scheme import Scheme

    scheme = Scheme((), (Question("q", "?", "scale", min=low, max=high),))
    [(_, options)] = screen_context(scheme)["questions"]
    assert "".join(option.key for option in options) == keys
