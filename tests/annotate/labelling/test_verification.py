from collections import defaultdict
from dataclasses import replace
from datetime import timedelta

import pytest
from django.utils import timezone

from annotate.reports.labels import StudyData
from annotate.reports.paper import paper_text
from annotate.reports.selection import Selection
from annotate.runs.models import Trigger
from annotate.studies.models import Study, Verification
from tests.support import factories, studies
from tests.support.raters import API, pattern


@pytest.fixture
def study(db):
    """One key, for one person, and a verification round."""
    return studies.study(factories.run(layers=1, keys=1), annotators_per_key=1, verification=True)


@pytest.fixture
def author(study, rater):
    one = rater(study, "author")
    one.label_all(pattern(description="Rivers"), pattern(description="Ships"))
    return one


def offered(one):
    return one.ask("verify")["verification"]


def sort(one, task, rows):
    return one.client.post(f"{API}/verifications/{task['id']}/submit/", {"rows": rows})


def test_ten_unseen_prefixes_are_mixed_with_ten_random_ones(study, author, rater):
    task = offered(rater(study))
    assert task["descriptions"] == ["Rivers", "Ships"]
    texts = [row["text"] for row in task["rows"]]
    reserves = Trigger.objects.filter(rank__gte=25).values_list("prefix", flat=True)
    own, random = (set(reserves.filter(key__decoy=kind)) for kind in ("", "random_prefixes"))
    assert (len(own & set(texts)), len(random & set(texts)), len(texts)) == (10, 10, 20)
    truth = Verification.objects.get().truth
    assert truth == [text in own for text in texts]
    assert truth not in (sorted(truth), sorted(truth, reverse=True))
    # Only a row's place and text set it apart.
    marks = [{k: v for k, v in row.items() if not isinstance(v, str)} for row in task["rows"]]
    assert all(mark | {"row": 0} == marks[0] for mark in marks)
    assert task.keys() == {"id", "descriptions", "rows", "submitted_at"}


def test_nobody_verifies_a_key_that_they_have_seen(study, rater):
    skipper, author = rater(study, "skipper"), rater(study, "author")
    skipper.skip(skipper.claim())
    author.label_all(pattern())
    assert (offered(skipper), offered(author)) == (None, None)
    assert offered(rater(study)) is not None


def test_a_key_is_held_back_until_it_has_its_answers_and_a_description(study, rater):
    study.tasks.update(wanted=2)
    rater(study, "first").label_all(pattern())
    assert offered(rater(study)) is None
    rater(study, "second").label_all()
    assert offered(rater(study)) is not None
    assert offered(rater(study, "another")) is None


def test_a_verifier_is_never_given_that_key_to_label(study, author, rater):
    one = rater(study)
    offered(one)
    study.tasks.update(wanted=3)
    assert one.claim() is None


def test_an_abandoned_verification_frees(study, author, rater):
    one, other = rater(study), rater(study, "another")
    assert offered(one)["id"] == offered(one)["id"]
    assert offered(other) is None
    Verification.objects.update(claimed_at=timezone.now() - timedelta(hours=1))
    assert offered(other) is not None


def test_a_sorting_can_be_sent_again_but_not_changed(study, author, rater):
    one = rater(study)
    task = offered(one)
    assert one.progress()["to_verify"] == 1
    assert sort(author, task, [1]).status_code == 404
    codes = [sort(one, task, rows).status_code for rows in ([20], [1, 5], [5, 1], [2])]
    assert codes == [400, 204, 204, 409]
    assert Verification.objects.get().chosen == [row in (1, 5) for row in range(20)]
    assert (one.progress()["verified"], one.progress()["to_verify"]) == (1, 0)


def test_with_the_round_off_no_description_is_shown(study, author, rater, pages):
    Study.objects.update(verification=False)
    one = rater(study)
    assert one.client.post(f"{API}/studies/{study.pk}/verify/").status_code == 400
    assert pages(one.user).get(f"/label/{study.pk}/verify/").url.endswith("/done/")


def test_nobody_is_shown_a_prefix_twice(db, rater):
    study = studies.study(factories.run(layers=1, keys=3), annotators_per_key=1, verification=True)
    rater(study, "author").label_all(pattern())
    one, shown = rater(study), []
    assert one.progress()["to_verify"] == 3
    while task := offered(one):
        shown += [row["text"] for row in task["rows"]]
        sort(one, task, [0])
    assert len(shown) == len(set(shown)) == 60


@pytest.mark.parametrize("sign", [1, -1])
def test_lower_prefixes_and_other_keys_reserves_are_on_the_sheet(db, rater, tmp_path, sign):
    records = factories.key_records(layers=2, keys=2)
    key, neighbour, last = records[0], records[1], records[0].reserve[-1].coefficient
    for share in (0.95, 0.85, 0.5, 0.3, 0.1):
        key.lower.append(
            factories.trigger_record(f"a weaker prefix, at {share} of it", share * last)
        )
    for record in records:
        for group in (record.triggers, record.reserve, record.lower):
            group[:] = [replace(each, coefficient=sign * each.coefficient) for each in group]
    run = factories.stored_run(tmp_path, records, sign="positive" if sign > 0 else "negative")
    study = studies.study(run, annotators_per_key=1, verification=True)
    studies.submit(studies.key_tasks(study)[0], factories.user("author"), studies.pattern())
    one = rater(study)
    sort(one, offered(one), [0])

    made, shown = Verification.objects.get(), defaultdict(set)
    for text, origin, own in zip(made.prefixes, made.origins, made.truth, strict=True):
        shown[origin].add(text)
        assert own == (origin in ("reserve", "lower"))
    assert shown["lower"] == {each.prefix for each in key.lower[1:4]}
    random = [record for record in records if record.decoy == "random_prefixes"]
    sources = {"reserve": ([key], 7), "other_key": ([neighbour], 5), "random": (random, 5)}
    for origin, (among, count) in sources.items():
        assert len(shown[origin] & {t.prefix for one in among for t in one.reserve}) == count

    def methods():
        return paper_text(StudyData(study), Selection()).methods

    assert "7 from ranks 26 to 50 and 3 from lower in its range, at 25% to 90% of" in methods()
    # As release 1 left them.
    Verification.objects.update(origins=[])
    old = "10 from ranks 26 to 50) from as many others (10 drawn at random from the corpus)."
    assert old in methods()


def test_turn_length_and_layout_do_not_tell_which_prefixes_are_the_keys(db, rater):
    """The key fires in the assistant's indented code, and most other prefixes are users' prose."""
    records = factories.key_records(layers=1, keys=3)

    def code(trigger, role="assistant"):
        text = f"def f():\n    {trigger.prefix}"
        return replace(factories.trigger_record(text), role=role)

    for record in records:
        record.reserve[:] = [replace(each, role="user") for each in record.reserve]
        record.reserve[:4] = map(code, record.reserve[:4])
        record.reserve[4:9] = [code(each, "user") for each in record.reserve[4:9]]
    records[0].reserve[4:] = map(code, records[0].triggers[4:])
    records[0].triggers[:] = [factories.trigger_record(f"top {n}") for n in range(25)]
    records[2].reserve[:] = [replace(each, role="tool") for each in records[2].reserve]
    study = studies.study(
        factories.run(1, records=records), annotators_per_key=1, verification=True
    )
    author = factories.user("author")
    for task in studies.key_tasks(study)[::2]:
        studies.submit(task, author, studies.pattern())

    one = rater(study)
    task = offered(one)
    assert {(row["role"], row["text"].count("\n    ")) for row in task["rows"]} == {
        ("assistant", 1)
    }
    truth = Verification.objects.get().truth
    rows = list(zip(task["rows"], truth, strict=True))
    own, other = (sorted(len(r["text"]) for r, t in rows if t == side) for side in (True, False))
    assert 5 <= len(own) == len(other) < 10
    assert all(0.8 <= a / b <= 1.25 for a, b in zip(own, other, strict=True))
    # Nothing else is in a tool's turn, so that key cannot be verified fairly, and is not offered.
    sort(one, task, [0])
    assert (offered(one), one.progress()["to_verify"]) == (None, 0)
