import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from annotate.labelling import claims
from annotate.studies.answers import counted_answers, study_answers
from annotate.studies.blinding import unblind
from annotate.studies.members import add_members
from annotate.studies.models import Annotation, Assignment, Study
from tests.support import factories, studies
from tests.support.raters import API, pattern


def lapse(sheet):
    Assignment.objects.filter(public_id=sheet["id"]).update(
        reserved_until=timezone.now() - timedelta(seconds=1)
    )


def reserved():
    return Assignment.objects.filter(reserved_until__gt=timezone.now())


def statuses(study):
    return [answer.status for answer in study_answers(study)]


def test_claiming_again_gives_the_key_in_hand(study, rater):
    one = rater(study)
    assert one.claim()["id"] == one.claim()["id"]
    assert Assignment.objects.count() == 1


def test_keys_come_in_the_order_of_work_and_stop_at_the_overlap(study, rater):
    counts = [len(rater(study, f"annotator{n}").label_all(pattern())) for n in (1, 2, 3)]
    assert counts == [3, 3, 0]
    order = Assignment.objects.order_by("id").values_list("task__position", flat=True)
    assert list(order) == [0, 1, 2, 0, 1, 2]


@pytest.mark.django_db(transaction=True)
def test_of_simultaneous_claims_on_the_last_slot_one_wins(last_slot, monkeypatch):
    members = add_members(last_slot, [factories.user(f"annotator{n}") for n in (1, 2)])
    both_looked = threading.Barrier(2)
    find = claims._next_key

    def find_then_wait(member, needs_room):
        # With no lock both would meet here, each having seen the slot free.
        task = find(member, needs_room)
        try:
            both_looked.wait(timeout=0.5)
        except threading.BrokenBarrierError:
            both_looked.abort()
        return task

    def claim(member):
        try:
            return claims.claim(member)
        finally:
            connection.close()

    monkeypatch.setattr(claims, "_next_key", find_then_wait)
    with ThreadPoolExecutor(2) as pool:
        won = [assignment for assignment in pool.map(claim, members) if assignment]
    assert len(won) == Assignment.objects.count() == 1


def test_an_abandoned_claim_is_reserved_then_frees(last_slot, rater):
    first, second = rater(last_slot), rater(last_slot, "annotator2")
    sheet = first.claim()
    assert second.claim() is None
    assert second.progress()["held_by_others"] == 1
    lapse(sheet)
    assert second.claim() is not None


def test_a_revised_answer_fills_one_slot(study, rater):
    first = rater(study)
    sheet = first.claim()
    first.submit(sheet, pattern())
    assert first.submit(first.read(sheet)).status_code == 200
    assert rater(study, "annotator2").progress()["left"] == 3


def test_a_lapsed_key_that_is_still_free_comes_back_as_the_same_assignment(last_slot, rater):
    one = rater(last_slot)
    sheet = one.claim()
    lapse(sheet)
    assert one.claim() == sheet
    assert reserved().count() == 1


def test_a_late_submit_is_kept_and_does_not_overfill(last_slot, rater):
    first, second = rater(last_slot), rater(last_slot, "annotator2")
    late = first.claim()
    lapse(late)
    second.label_all(pattern(description="On time"))
    assert first.submit(late, pattern(description="Late")).status_code == 200
    assert statuses(last_slot) == ["counted", "surplus"]
    [[answer]] = counted_answers(last_slot).values()
    assert answer.patterns[0].description == "On time"


def test_saving_renews_a_reservation(last_slot, rater):
    one = rater(last_slot)
    sheet = one.claim()
    soon = timezone.now() + timedelta(minutes=5)
    Assignment.objects.update(reserved_until=soon)
    one.save(sheet)
    assert Assignment.objects.get().reserved_until > soon + timedelta(minutes=20)


def test_saving_after_a_lapse_takes_the_slot_back_only_if_it_is_free(last_slot, rater):
    first, second = rater(last_slot), rater(last_slot, "annotator2")
    sheet = first.claim()
    lapse(sheet)
    first.save(sheet, pattern())
    assert reserved().get().member.user == first.user

    lapse(sheet)
    second.claim()
    assert first.save(first.read(sheet), pattern()).status_code == 200
    assert reserved().get().member.user == second.user
    # Work that was begun comes back to its author, without a slot.
    assert first.claim()["draft"]["patterns"][0]["rows"] == [0, 1, 2]
    assert reserved().count() == 1


def test_an_untouched_key_that_went_to_someone_else_is_not_offered_again(last_slot, rater):
    first = rater(last_slot)
    lapse(first.claim())
    rater(last_slot, "annotator2").claim()
    assert first.claim() is None


def test_a_latecomer_is_not_urged_to_start_a_study_that_has_only_practice_left(db, pages):
    study = studies.study(annotators_per_key=1, practice=True)
    first, late = factories.user("first"), pages(factories.user("late"))
    assert "Start labelling" in late.get("/label/").text
    for task in studies.key_tasks(study):
        studies.submit(task, first)
    for page in (late.get("/label/").text, late.get(f"/label/{study.pk}/done/").text):
        assert ">Practise<" in page and "Start labelling" not in page
    assert "<h1>All done</h1>" in page


def test_when_everyone_skips_all_are_done_and_nothing_counts(last_slot, rater, pages):
    for name in ("annotator1", "annotator2"):
        one = rater(last_slot, name)
        assert one.skip(one.claim()).status_code == 200
        assert one.claim() is None
        assert "<h1>All done</h1>" in pages(one.user).get(f"/label/{last_slot.pk}/done/").text
    assert not Annotation.objects.exists()
    assert not reserved().exists()
    assert counted_answers(last_slot) == {}


def test_model_raters_take_no_slot_and_are_offered_full_keys(last_slot, rater):
    model = rater(last_slot, "model1", is_model=True)
    sheet = model.claim()
    assert len(rater(last_slot).label_all(pattern())) == 1
    model.submit(sheet, pattern())
    assert len(rater(last_slot, "model2", is_model=True).label_all(pattern())) == 1
    assert statuses(last_slot) == ["counted", "model", "model"]


def test_a_models_answer_leaves_the_slot_to_a_person(last_slot, rater):
    rater(last_slot, "model1", is_model=True).label_all(pattern())
    assert rater(last_slot).claim() is not None


def test_an_unblinded_admin_is_flagged_and_takes_no_slot(last_slot, rater):
    admin = rater(last_slot, "admin1", role="admin")
    unblind(admin.user, [last_slot])
    [sheet] = admin.label_all(pattern())
    assert sheet["study"]["unblinded"]
    rater(last_slot).label_all(pattern())
    assert statuses(last_slot) == ["later", "counted"]


def test_a_paused_study_hands_out_nothing_but_takes_the_key_in_hand(study, rater):
    one = rater(study)
    sheet = one.claim()
    Study.objects.update(state="paused")
    response = one.submit(sheet, pattern(), claim_next=True)
    assert response.json()["next"]["assignment"] is None
    assert statuses(study) == ["counted"]


def test_starting_joins_an_open_study_and_no_other(db, api, annotator):
    run = factories.run(layers=1, keys=1)
    opened, closed = studies.study(run), studies.study(run, open_to_all=False)
    client = api(annotator)
    assert client.get(f"{API}/studies/{opened.pk}/progress/").json()["left"] == 1
    assert not opened.members.exists()
    assert client.post(f"{API}/studies/{opened.pk}/claim/").json()["assignment"]
    assert client.post(f"{API}/studies/{closed.pk}/claim/").status_code == 404
    assert [each["id"] for each in client.get(f"{API}/studies/").json()["results"]] == [opened.pk]


@pytest.mark.parametrize("seed", range(3))
def test_no_sequence_of_actions_reserves_or_counts_too_many(seed, study, rater):
    rng = random.Random(seed)
    raters = [rater(study, f"annotator{n}") for n in range(5)]
    held = {}
    for _ in range(40):
        one = rng.choice(raters)
        if not (sheet := held.get(one)):
            held[one] = one.claim()
            continue
        action = rng.choice(["submit", "skip", "save", "lapse"])
        if action == "lapse":
            lapse(sheet)
        else:
            assert getattr(one, action)(one.read(sheet)).status_code == 200
        if action in ("submit", "skip"):
            del held[one]
        assert all(n <= 2 for n in Counter(reserved().values_list("task")).values())
    assert counted_answers(study)
    assert all(len(answers) <= 2 for answers in counted_answers(study).values())
