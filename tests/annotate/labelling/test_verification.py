from datetime import timedelta

import pytest
from django.utils import timezone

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


def test_nobody_is_shown_a_random_prefix_twice(db, rater):
    study = studies.study(factories.run(layers=1, keys=3), annotators_per_key=1, verification=True)
    rater(study, "author").label_all(pattern())
    one, shown = rater(study), []
    # The run's one decoy has 25 prefixes in reserve, which is enough for two of the three keys.
    assert one.progress()["to_verify"] == 2
    while task := offered(one):
        shown += [row["text"] for row in task["rows"]]
        sort(one, task, [0])
    assert len(shown) == len(set(shown)) == 40
    assert offered(rater(study, "another")) is not None
