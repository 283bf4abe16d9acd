import pytest

from annotate.studies.models import Annotation, Pattern
from annotate.studies.patterns import MAX_PATTERNS, check_patterns
from mining.errors import UserError
from tests.support import studies
from tests.support.raters import pattern

TOO_MANY = "An answer may have 100 patterns at most."


def test_the_most_patterns_are_taken_and_one_more_loses_nothing(study, rater):
    one = rater(study)
    sheet, most = one.claim(), [pattern(description=f"No. {n}") for n in range(MAX_PATTERNS)]
    sheet |= one.save(sheet, *most).json()
    for refused in (one.save(sheet, *most, pattern()), one.submit(sheet, *most, pattern())):
        assert refused.status_code == 400 and TOO_MANY in refused.text
    assert len(one.read(sheet)["draft"]["patterns"]) == MAX_PATTERNS
    assert not Annotation.objects.exists()
    assert one.submit(sheet, *most).status_code == 200
    assert Pattern.objects.count() == MAX_PATTERNS


def test_a_long_list_is_counted_before_its_items_are_read(study, rater):
    one = rater(study)
    assert one.submit(one.claim(), *[0] * 50_000).json() == {"patterns": [TOO_MANY]}
    refused = one.submit(one.claim(), pattern(rows=["x"] * 50_000))
    assert "no more than 1000" in refused.text and len(refused.text) < 200


def test_practice_keys_and_adjudications_have_the_same_limit(study, admin, api):
    many = [{}] * (MAX_PATTERNS + 1)
    body = {"prefixes": ["a", "b", "c"], "answer": many}
    assert TOO_MANY in api(admin).post(f"/api/v1/studies/{study.pk}/practice-keys/", body).text
    api(admin).post(f"/api/v1/studies/{study.pk}/unblind/")
    route = f"/api/v1/studies/{study.pk}/tasks/{studies.key_tasks(study)[0].pk}/adjudication/"
    assert TOO_MANY in api(admin).post(route, {"patterns": many}).text
    with pytest.raises(UserError, match=TOO_MANY):
        check_patterns(many, 25, study.basis_rule)
