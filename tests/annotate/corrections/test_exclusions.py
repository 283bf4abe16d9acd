import pytest
from django.utils import timezone

from annotate.labelling import verification
from annotate.reports.labels import StudyData
from annotate.reports.verification import verification_scores
from annotate.studies import blinding
from annotate.studies.answers import counted_answers
from annotate.studies.disputes import disputes
from annotate.studies.exclusions import exclude_key, exclude_rater, undo_exclusion
from annotate.studies.key_labels import labels_of
from annotate.studies.setup import change_settings
from tests.annotate.corrections.test_figures import address
from tests.annotate.exports.conftest import rows_of
from tests.support import studies
from tests.support.raters import Rater, pattern


def test_it_records_who_when_why_and_whether_they_had_seen_results(study, people, admin, ask):
    key, began = list(address(studies.key_tasks(study)[0])), timezone.now()
    first = ask("post", "exclusions/", {"user": people[0].pk, "reason": " Too\nfast "})
    assert not blinding.is_unblinded(admin, study)
    blinding.unblind(admin, [study])
    ask("post", "exclusions/", {"key": key, "reason": "Garbled"})
    for _ in range(2):
        ask("delete", f"exclusions/{first['id']}/", status=204)
    fields = ("user", "key", "reason", "by", "seen_results", "undone_by")
    assert [[row[name] for name in fields] for row in ask("get", "exclusions/")["results"]] == [
        [None, key, "Garbled", "admin1", True, None],
        [people[0].pk, None, "Too fast", "admin1", False, "admin1"],
    ]
    row = rows_of(study, "exclusions")[0]
    assert (row["annotator"], row["by"], row["undone_seen_results"]) == (
        "annotator-1",
        "admin",
        True,
    )
    kept = study.exclusions.first()
    assert began < kept.at < kept.undone_at < timezone.now()
    assert study.events.filter(action="exclusion_undone").count() == 1


def test_results_that_a_script_read_count_as_seen(study, people, ask):
    studies.submit(studies.key_tasks(study)[0], people[0])
    change_settings(study, open_to_all=False)
    ask("get", "report/")
    assert ask("post", "exclusions/", {"user": people[0].pk, "reason": "Odd"})["seen_results"]


def test_a_mistaken_request_names_its_cause_and_changes_nothing(study, people, researcher, ask):
    one = {"user": people[0].pk, "reason": "Careless"}
    ask("post", "exclusions/", one)
    for body, status, cause in [
        (one, 409, "already excluded"),
        ({"user": people[1].pk}, 400, "reason"),
        ({"user": people[1].pk, "reason": " "}, 400, "blank"),
        ({"user": people[1].pk, "reason": "a\0b"}, 400, "reason"),
        ({"user": people[1].pk, "reason": "x" * 1001}, 400, "1000"),
        ({"reason": "Why"}, 400, "either"),
        (one | {"key": [0, 100]}, 400, "not both"),
        (one | {"user": researcher.pk}, 400, "never been a rater"),
        (one | {"user": 10**30}, 400, "user"),
        ({"key": [9, 9], "reason": "Why"}, 400, "no key 9:9"),
        ({"key": [9], "reason": "Why"}, 400, "at least 2"),
    ]:
        assert cause in str(ask("post", "exclusions/", body, status)), body
    assert study.exclusions.count() == 1


def test_an_excluded_raters_keys_go_out_again_and_they_get_no_more(study, people, admin, api):
    change_settings(study, annotators_per_key=1)
    careless, other = (Rater(api(user), study, user) for user in people[:2])
    careless.submit(careless.claim(), pattern())
    in_hand = careless.claim()
    assert other.progress()["left"] == 4
    exclusion = exclude_rater(study, people[0], "Careless", admin)
    assert careless.claim() is None and careless.progress()["excluded"]
    assert careless.submit(in_hand, pattern()).status_code == 200
    assert len(other.label_all(pattern())) == 6
    undo_exclusion(exclusion, admin)
    statuses = [(row["annotator"], row["status"]) for row in rows_of(study, "annotations")]
    assert statuses.count(("annotator-1", "counted")) == 2
    assert statuses.count(("annotator-2", "surplus")) == 2


def test_a_draft_of_an_excluded_key_comes_back_with_it(study, people, admin, api):
    rater = Rater(api(people[0]), study, people[0])
    begun = rater.claim()
    rater.save(begun, pattern(description="Half a thought"))
    task = study.tasks.get(assignments__public_id=begun["id"])
    exclusion = exclude_key(study, address(task), "Garbled", admin)
    assert len(rater.label_all()) == 5
    undo_exclusion(exclusion, admin)
    assert rater.claim()["draft"]["patterns"][0]["description"] == "Half a thought"


def test_lowering_the_overlap_meanwhile_costs_no_answer_its_place(study, people, admin):
    task = studies.key_tasks(study)[0]
    for user in people[:2]:
        studies.submit(task, user)
    exclusion = exclude_rater(study, people[0], "Careless", admin)
    change_settings(study, annotators_per_key=1)
    undo_exclusion(exclusion, admin)
    assert len(counted_answers(study)[task.pk]) == 2


def test_a_final_answer_waits_again_when_the_answers_under_it_change(study, people, admin):
    swapped, untouched, *_ = studies.key_tasks(study)
    for task, users in ((swapped, people[:3]), (untouched, [*people[1:3], people[0]])):
        for user in users:
            studies.submit(task, user, studies.pattern())
        studies.adjudicate(task, admin)

    def waiting():
        return [each.task for each in disputes(study)]

    exclusion = exclude_rater(study, people[0], "Careless", admin)
    assert waiting() == [swapped.pk]
    studies.adjudicate(swapped, admin)
    assert waiting() == []
    undo_exclusion(exclusion, admin)
    assert waiting() == [swapped.pk]
    exclude_key(study, address(swapped), "Garbled", admin)
    assert waiting() == [] and len(StudyData(study).adjudicated) == 1
    finals = [r["status"] for r in rows_of(study, "annotations") if "final" in r["annotation"]]
    assert finals == ["excluded", "adjudicated"]


@pytest.mark.parametrize("who", ["verifier", "author", "key"])
def test_verification_follows(who, study, people, admin):
    change_settings(study, annotators_per_key=1, verification=True)
    task = studies.key_tasks(study)[0]
    studies.submit(task, people[0], studies.pattern())
    verifier, another = study.members.filter(user__in=people[1:3])
    verification.submit(verification.claim(verifier), [0, 1])
    before = verification_scores(StudyData(study))
    if who == "key":
        exclusion = exclude_key(study, address(task), "Garbled", admin)
    else:
        exclusion = exclude_rater(study, people[who == "verifier"], "Careless", admin)
    assert verification_scores(StudyData(study)) == [] != before
    assert verification_scores(StudyData(study, with_excluded=True)) == before
    assert {row["excluded"] for row in rows_of(study, "verifications")} == {True}
    assert (verification.claim(another) is not None) == (who == "verifier")
    undo_exclusion(exclusion, admin)
    assert verification_scores(StudyData(study)) == before


def test_the_explorer_leaves_out_what_is_excluded(study, people, admin):
    first, second, *_ = studies.key_tasks(study)
    for task in (first, second):
        for user in people[:2]:
            studies.submit(task, user, studies.pattern())
    studies.adjudicate(second, admin, studies.pattern())
    exclude_rater(study, people[0], "Careless", admin)
    exclude_key(study, address(second), "Garbled", admin)
    [(key, [labels])] = labels_of([study.run]).items()
    assert key == address(first) and [one.rater for one in labels.answers] == ["annotator-2"]
