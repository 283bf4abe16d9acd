"""Nothing that a rater is sent tells a layer, a decoy or another's answer."""

import json
import re

import pytest

from annotate.runs.models import Key, Trigger
from annotate.studies.models import Assignment
from tests.support import factories, studies
from tests.support.raters import API, pattern

SECRET = "Somebody else’s words"


def everything_sent(one, pages):
    """The text of each page and route of the annotator's side, as a rater works through a study."""
    browser, base, sent = pages(one.user), f"/label/{one.study.pk}/", []
    while sheet := one.claim():
        sent += [json.dumps(sheet), browser.get(f"{base}{sheet['id']}/").text]
        sent.append(one.submit(sheet, pattern([0, 1])).text)
        sent.append(one.submit(sheet, pattern(), claim_next=True).text)
        sent.append(one.save(sheet).text)
    sent += [browser.get(base + path).text for path in ("", "done/", "history/", "guideline/")]
    routes = ("studies/", "assignments/", f"studies/{one.study.pk}/progress/")
    sent += [browser.get("/label/").text, *(one.client.get(f"{API}/{r}").text for r in routes)]
    return "\n".join(sent)


@pytest.fixture
def mixed(db):
    """Two keys and both kinds of decoy, with all that a study can show."""
    run = factories.run(layers=2, keys=1)
    study = studies.study(run, decoy_share=0.5, show_coefficients=True, show_next_tokens=True)
    assert len({task.key.decoy for task in study.tasks.filter(practice=None)}) == 3
    return study


def test_no_page_route_or_error_gives_anything_away(mixed, rater, pages):
    other = rater(mixed, "someone-else")
    other.submit(other.claim(), pattern(description=SECRET), note=SECRET)
    other.skip(other.claim(), SECRET)
    other.save(other.claim(), pattern(description=SECRET))
    sent = everything_sent(rater(mixed), pages)
    assert "A test pattern" in sent
    telling = r"Somebody|someone-else|layer|decoy|random_|coefficient|\brank|Document \d|tests/tiny"
    assert re.findall(telling, sent, re.IGNORECASE) == []


def test_what_is_sent_is_the_same_whatever_the_layer_rank_or_kind_of_task(mixed, rater, pages):
    one = rater(mixed)
    sheets = one.label_all()

    def sent():
        history = pages(one.user).get(f"/label/{mixed.pk}/history/").text
        return [one.read(sheet) for sheet in sheets], re.sub(r'value="\w{64}"', "", history)

    before = sent()
    for key in Key.objects.all():
        key.layer, key.index = key.layer + 40, key.index and 900 + key.pk
        key.decoy = key.decoy and Key.Decoy.RANDOM_DIRECTION
        key.save()
    triggers = list(Trigger.objects.all())
    for trigger in triggers:
        trigger.coefficients = [4 * value - 8 for value in trigger.coefficients]
        trigger.coefficient, trigger.count = trigger.coefficients[-1], 9
        trigger.document_index += 1000
    fields = ["coefficients", "coefficient", "count", "document_index"]
    Trigger.objects.bulk_update(triggers, fields)
    assert sent() == before

    # A decoy borrows three cues, which test_decoys.py covers. Nothing else may differ.
    def without_cues(sheets, history):
        for row in (row for sheet in sheets for row in sheet["rows"]):
            del row["document"], row["next_token"], row["pieces"]
        return sheets, history

    for key in Key.objects.all():
        key.index = None if key.index else 900 + key.pk
        key.decoy = "" if key.decoy else Key.Decoy.RANDOM_DIRECTION
        key.save()
    assert without_cues(*sent()) == without_cues(*before)


def test_ids_and_row_orders_are_each_raters_own(mixed, rater):
    first, second = (rater(mixed, name).claim() for name in ("annotator1", "annotator2"))
    ranked = Assignment.objects.first().task.key.triggers.filter(rank__lt=25)
    orders = [[row["text"] for row in sheet["rows"]] for sheet in (first, second)]
    orders.append([trigger.prefix for trigger in ranked])
    assert len({tuple(order) for order in orders}) == 3
    assert len({frozenset(order) for order in orders}) == 1
    assert first["id"] != second["id"]


def test_heat_maps_are_for_every_task_or_for_none(mixed, rater):
    one = rater(mixed)
    sheet = one.claim()
    assert all("".join(p["text"] for p in row["pieces"]) == row["text"] for row in sheet["rows"])
    another = mixed.tasks.filter(practice=None, assignments=None).first()
    another.key.triggers.update(coefficients=None)
    assert {row["pieces"] for row in one.read(sheet)["rows"]} == {None}


def test_heat_maps_and_next_tokens_are_not_sent_unless_turned_on(study, rater):
    rows = rater(study).claim()["rows"]
    assert {(row["pieces"], row["next_token"]) for row in rows} == {(None, None)}


@pytest.mark.parametrize("role", ["annotator", "admin"])
def test_anothers_assignment_is_not_found(study, rater, pages, role):
    sheet = rater(study).claim()
    other = rater(study, "someone-else", role=role)
    responses = [
        other.client.get(f"{API}/assignments/{sheet['id']}/"),
        pages(other.user).get(f"/label/{study.pk}/{sheet['id']}/"),
        *(write(sheet) for write in (other.save, other.submit, other.skip)),
    ]
    assert {response.status_code for response in responses} == {404}
    assert other.client.get(f"{API}/assignments/").json()["results"] == []


def test_the_given_answer_to_a_practice_key_comes_only_after_ones_own(db, rater):
    study = studies.study(factories.run(layers=1, keys=1), practice=True)
    one, given = rater(study), study.practice_keys.first()
    sheet = one.claim()
    assert (sheet["practice"], sheet["feedback"]) == (True, None)
    texts = [row["text"] for row in sheet["rows"]]
    own = [
        pattern([texts.index(given.prefixes[rank]) for rank in p["ranks"]], kind=p["kind"])
        for p in reversed(given.answer)
    ]
    feedback = one.submit(sheet, *own).json()["feedback"]
    assert (feedback["differing"], feedback["model_labelled"]) == ([], True)
    assert [p["matched_by"] for p in feedback["expected"]] == list(reversed(range(len(own))))
    assert one.submit(one.read(sheet)).status_code == 409
