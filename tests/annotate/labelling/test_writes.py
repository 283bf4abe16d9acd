import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from annotate.stats.categories import Pattern, categorise
from annotate.studies.answers import counted_answers, study_answers
from annotate.studies.guidelines import save_guideline
from annotate.studies.models import Annotation, Assignment, Study
from tests.support.raters import API, pattern


@pytest.fixture
def one(study, rater):
    return rater(study)


def rows_showing(sheet, ranks):
    """Found by text, so that it owes nothing to the product's own mapping."""
    triggers = Assignment.objects.get(public_id=sheet["id"]).task.key.triggers
    texts = {trigger.prefix for trigger in triggers.filter(rank__in=ranks)}
    return [row["row"] for row in sheet["rows"] if row["text"] in texts]


def test_the_appendix_example_is_stored_by_rank_whatever_the_shuffle(study, rater):
    cells = "1,1,1,1,1,1,-,1,1,1,1,1,1,1,2,1,-,1,-,1,1+2,1,1+2,1,1+2".split(",")  # noqa: SIM905
    first, second = ([n for n, cell in enumerate(cells) if mark in cell] for mark in "12")
    orders = []
    for name in ("annotator1", "annotator2"):
        one = rater(study, name)
        sheet = one.claim()
        orders.append([row["text"] for row in sheet["rows"]])
        shallow, semantic = rows_showing(sheet, first), rows_showing(sheet, second)
        one.submit(sheet, pattern(shallow), pattern(semantic, kind="semantic"))
        assert [p["rows"] for p in one.read(sheet)["answer"]["patterns"]] == [shallow, semantic]
    assert orders[0] != orders[1]
    assert sorted(orders[0]) == sorted(orders[1])
    [answers] = counted_answers(study).values()
    for answer in answers:
        assert [p.ranks for p in answer.patterns] == [first, second]
        found = categorise([Pattern.of(p.kind, p.ranks) for p in answer.patterns], 25)
        shares = [4 * found.count(c) for c in ("shallow", "both", "semantic", "not-covered")]
        assert shares == [72, 12, 4, 12]


def test_an_answer_records_how_it_was_made(one, study):
    sheet = one.claim()
    save_guideline(study, "A second version")
    one.submit(
        sheet,
        pattern(kind="", basis="topic"),
        note="Unsure",
        aids=["search", "all", "all"],
        active_seconds=41.5,
        guideline_version=sheet["study"]["guideline_version"],
    )
    made = Annotation.objects.get()
    assert (made.note, made.aids, made.active_seconds) == ("Unsure", ["all", "search"], 41.5)
    assert (made.guideline.version, made.patterns.get().kind) == (1, "semantic")
    one.submit(one.claim())
    assert Annotation.objects.last().guideline.version == 2


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"patterns": [pattern([0, 1])]}, "covers 2 prefixes. A pattern needs at least 3"),
        ({"patterns": [pattern([0, 1, 1])]}, "covers 2 prefixes"),
        ({"patterns": [pattern(description=" ")]}, "needs a description"),
        ({"patterns": [pattern(kind="")]}, "needs a kind"),
        ({"patterns": [pattern([1, 2, 25])]}, "rows run from 0 to 24"),
        ({"patterns": [pattern([-1, 2, 3])]}, "names row -1"),
        ({"patterns": [pattern(description="a\0")]}, "Null characters"),
        ({"patterns": None}, "may not be null"),
        ({"active_seconds": "nan"}, "number"),
        ({"guideline_version": 10**30}, "has no version"),
    ],
)
def test_a_bad_answer_is_refused_and_the_draft_stays(one, body, message):
    one.save(one.claim(), pattern([4], "Half writ"))
    before = one.claim()
    response = one.submit(before, **body)
    assert response.status_code == 400
    assert message in response.text
    assert one.claim() == before
    assert not Annotation.objects.exists()


def test_leaving_out_the_patterns_is_not_no_pattern(one):
    url = f"{API}/assignments/{one.claim()['id']}/submit/"
    assert one.client.post(url, {}).status_code == 400
    assert one.client.post(url, {}, format="multipart").status_code == 415
    assert one.client.post(url, {"patterns": []}).status_code == 200


def test_a_save_that_arrives_late_changes_nothing(one):
    sheet = one.claim()
    assert one.save(sheet, pattern(description="Newer"), writer="a").json() == {"revision": 1}
    assert one.save(sheet, pattern(description="Older"), writer="b").status_code == 409
    kept = one.read(sheet)
    assert (kept["draft"]["patterns"][0]["description"], kept["writer"]) == ("Newer", "a")


def test_a_save_that_arrives_after_the_submit_does_not_reopen_it(one):
    sheet = one.claim()
    one.submit(sheet, pattern())
    assert one.save(sheet, pattern()).status_code == 409
    assert one.read(sheet)["draft"] is None


def test_a_replayed_submit_gives_one_annotation_and_the_same_next_key(one):
    sheet, body = one.claim(), {"submission_id": str(uuid.uuid4()), "claim_next": True}
    first, again = (one.submit(sheet, pattern(), **body) for _ in range(2))
    assert again.status_code == 200
    assert first.json() == again.json()
    assert one.submit(sheet, pattern()).status_code == 409
    assert Annotation.objects.count() == 1


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize(("ids", "codes"), [((1, 1), [200, 200]), ((1, 2), [200, 409])])
def test_simultaneous_submits_give_one_annotation(study, rater, ids, codes):
    tabs = [rater(study), rater(study)]
    sheet = tabs[0].claim()

    def submit(tab, number):
        try:
            return tab.submit(sheet, pattern(), submission_id=uuid.UUID(int=number)).status_code
        finally:
            connection.close()

    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(submit, tabs, ids)) == codes
    assert Annotation.objects.count() == 1


def test_revising_supersedes_and_a_draft_of_it_does_not(one, study):
    sheet = one.claim()
    one.submit(sheet, pattern(description="First"))
    one.save(one.read(sheet), pattern(description="Second"))
    assert [a.patterns[0].description for a in study_answers(study)] == ["First"]
    one.submit(one.read(sheet))
    assert [(a.status, len(a.patterns)) for a in study_answers(study)] == [
        ("superseded", 1),
        ("counted", 0),
    ]


def test_a_skip_needs_a_reason_can_be_repeated_and_can_be_taken_up(one):
    sheet = one.claim()
    assert one.skip(sheet, " ").status_code == 400
    assert [one.skip(sheet).status_code for _ in range(2)] == [200, 200]
    assert one.read(sheet)["answer"] is None
    assert one.submit(one.read(sheet), pattern()).status_code == 200
    assert one.skip(one.read(sheet)).status_code == 409
    assert (one.progress()["answered"], one.progress()["skipped"]) == (1, 0)


def test_a_closed_study_keeps_drafts_and_takes_no_answers(one):
    sheet = one.claim()
    Study.objects.update(state="closed")
    assert "closed" in one.submit(sheet, pattern()).json()["detail"]
    assert one.skip(sheet).status_code == 409
    assert one.save(sheet, pattern()).status_code == 200


def test_saving_a_draft_is_one_read_and_one_write(one, django_assert_num_queries):
    sheet = one.claim()
    session_and_user = 2
    with django_assert_num_queries(session_and_user + 2):
        assert one.save(sheet, pattern()).status_code == 200


def test_submitting_and_taking_the_next_key_read_nothing_twice(one):
    sheet = one.claim()
    with CaptureQueriesContext(connection) as made:
        reply = one.submit(sheet, pattern(), guideline_version=1, claim_next=True)
    assert reply.json()["next"]["assignment"]["id"] != sheet["id"]
    assert max(Counter(query["sql"] for query in made).values()) == 1
