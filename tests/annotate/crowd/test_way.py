"""From consent to a code."""

import pytest

from annotate.crowd.links import make_link
from annotate.crowd.models import CODES, Participant
from annotate.crowd.quiz import read_quiz
from annotate.studies import setup
from annotate.studies.answers import study_answers
from annotate.studies.progress import study_progress
from mining.errors import UserError
from tests.annotate.crowd.visitors import WAY, Visitor, methods
from tests.support.raters import pattern

QUIZ = "You judge?\r\n- The source\r\n* The <b>text</b>\r\n\r\nMay you confer?\r\n*No\r\n-Yes"


def codes_on(page, link):
    return [stage for stage, field in CODES.items() if getattr(link, field) in page]


def test_the_code_comes_only_once_the_last_answer_is_saved(link_to):
    link = link_to(redirect_url="https://panel.example/done?cc={code}")
    one = Visitor(link, "p1")
    assert codes_on(one.page(one.address), link) == []
    one.answer()
    assert one.claim() is None, "They have not read the guideline."
    one.go_on()
    skipped = one.claim()
    skipped |= one.skip(skipped).json()
    one.submit(one.claim(), pattern())
    last = one.claim()
    assert one.progress()["left"] == 1
    assert one.submit(last, pattern(rows=[1]), claim_next=True).status_code == 400
    one.go_on()
    assert codes_on(one.page(), link) == [] and "Refresh" not in one.client.get(WAY)

    body = {"claim_next": True, "submission_id": "0" * 32}
    for _ in ("sent", "sent again, after a lost reply"):
        assert one.submit(last, pattern(), **body).json()["next"] == {"assignment": None}
    assert codes_on(one.page("/label/"), link) == ["finished"]
    assert one.client.get(WAY)["Refresh"].endswith(f"/done?cc={link.completion_code}")
    assert one.submit(skipped, pattern()).status_code == 409
    assert len(study_answers(link.study)) == 2


def test_declining_is_recorded_and_takes_no_place(link_to):
    one = Visitor(link := link_to(places=1), "p1")
    assert codes_on(one.page(one.answer("decline").url), link) == ["declined"]
    assert codes_on(one.page(one.address), link) == ["declined"]
    assert list(Participant.objects.values_list("consented", "member")) == [(False, None)]
    assert Visitor(link, "p2").join().participant.place == 1


@pytest.mark.parametrize("learns", [True, False])
def test_practice_screens_with_two_tries(link_to, learns):
    link = link_to({"practice": True}, pass_mark=0.6)
    one = Visitor(link, "p1").join()
    one.practise(well=False)
    assert "one more try" in one.page() and one.claim() is None
    one.go_on()
    one.practise(well=learns)
    # The given answers leave 3, 3 and 25 of their 25 rows uncovered.
    weak = pytest.approx(31 / 75)
    assert one.participant.screening_scores == [weak, 1 if learns else weak]
    assert study_progress(link.study).raters[0].practice_agreement == weak
    one.go_on()
    assert len(one.label_all()) == (2 if learns else 0)
    assert codes_on(one.page(), link) == ["finished" if learns else "screened_out"]
    assert "by agreement with the practice answers, with a pass mark of 60%" in methods(link.study)
    assert one.participant.place == (1 if learns else None)


def test_a_skipped_practice_key_scores_nothing(link_to):
    one = Visitor(link_to({"practice": True}, pass_mark=0.9), "p1").join()
    one.skip(one.claim())
    one.practise(well=True)
    assert one.participant.screening_scores == [pytest.approx(2 / 3)]


def test_a_study_of_questions_alone_screens_by_a_quiz_and_has_checks(link_to):
    asked = {"name": "clarity", "text": "Clear?", "type": "scale", "min": 1, "max": 5}
    study = {"asks_patterns": False, "questions": [asked]}
    one = Visitor(link := link_to(study, pass_mark=1, quiz=QUIZ, checks=1), "p1").join()
    assert "The &lt;b&gt;text" in one.page() and one.claim() is None
    assert one.go_on(1).status_code == 200, "A question that is left out uses no try."
    form = one.form_on(WAY) | {"question-0": 0, "question-1": 0}
    for _ in ("sent", "sent twice"):
        one.post(WAY, form)
    one.go_on()
    one.go_on(1, 0)
    one.go_on()
    for _ in range(2):
        assert one.submit(one.claim(), responses={"clarity": 4}, claim_next=True).status_code == 200
        if one.participant.stage == "check":
            one.check(attentive=True)
    assert (one.participant.screening_scores, one.participant.checks_passed) == ([0.5, 1], [True])
    assert "We screened 1 person by questions on the guideline" in methods(link.study)
    assert codes_on(one.page(), link) == ["finished"]


@pytest.mark.parametrize(("second", "keys"), [(True, 4), (False, 2)])
def test_two_failed_checks_end_the_work_and_no_check_is_an_answer(link_to, second, keys):
    link = link_to(keys=4, checks=2)
    tasks, one = link.study.tasks.count(), Visitor(link, "p1").join()
    for attentive in (False, second):
        assert len(one.label_all()) == 1
        one.check(attentive=attentive)
    one.label_all()
    assert codes_on(one.page(), link) == ["finished" if second else "failed_checks"]
    assert (len(study_answers(link.study)), link.study.tasks.count()) == (keys, tasks)


def test_with_no_key_left_or_the_study_closed_they_can_still_finish(link_to):
    link = link_to({"annotators_per_key": 1}, keys=3)
    first, second, third = (Visitor(link, f"p{n}").join() for n in range(3))
    assert [len(one.label_all()) for one in (first, second)] == [3, 1]
    assert "1 of 3" in second.page() and codes_on(second.page(), link) == []
    second.go_on()
    setup.change_settings(link.study, state="closed")
    third.go_on()
    assert [codes_on(one.page(), link) for one in (second, third)] == [["finished"]] * 2
    assert "asked to do 3 tasks; 2 finished with fewer." in methods(link.study)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"pass_mark": 0.5}, "no practice to screen by"),
        ({"quiz": QUIZ}, "need a pass mark"),
        ({"quiz": "Which?\n* This\n* That", "pass_mark": 1}, "one right choice"),
        ({"quiz": "- This", "pass_mark": 1}, "no question above"),
        ({"checks": 11}, "no more attention checks than keys"),
        ({"completion_code": "A", "declined_code": "A"}, "must differ"),
        ({"redirect_url": "javascript:alert({code})"}, "whole web address"),
        ({"redirect_url": "https://panel.example/done?cc=DONE"}, "Put {code}"),
    ],
)
def test_a_link_that_could_not_work_is_refused(link_to, admin, given, message):
    study = link_to().study
    with pytest.raises(UserError, match=message):
        make_link(study, admin, places=1, consent="May we?", **given)


def test_a_quiz_reads_as_it_is_typed():
    assert read_quiz(QUIZ) == [
        ("You judge?", ["The source", "The <b>text</b>"], 1),
        ("May you confer?", ["No", "Yes"], 0),
    ]
