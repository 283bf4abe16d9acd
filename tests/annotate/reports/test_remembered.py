"""A report that is opened again is not computed again, and is never stale."""

import random
import re
from contextlib import suppress
from datetime import timedelta
from uuid import uuid4

import pytest
from django.apps import apps
from django.core.cache import caches
from django.db import connection
from django.test.utils import CaptureQueriesContext

from annotate.reports import reading, remembered
from annotate.runs.models import Job, Trigger
from annotate.studies import exclusions, members, setup
from annotate.studies.blinding import unblind
from annotate.studies.fingerprint import WRITTEN_ONCE, covered_rows, fingerprint, left_out
from annotate.studies.guidelines import save_guideline
from annotate.studies.models import Annotation, Study
from mining.errors import UserError
from tests.annotate.exports.made_up import full_study
from tests.support import factories, studies
from tests.support.connections import elsewhere
from tests.support.raters import Rater, pattern


def read_keys(study, query):
    found = reading.KeyList(study, query)
    return found[: len(found)]


def results_of(study, query=None):
    study, query = reading.reported_study(study.pk), query or {}
    readers = (reading.read_results, reading.read_agreement, reading.read_sensitivity)
    parts = [read(study, query).result for read in (*readers, reading.read_paper)]
    return repr([*parts, read_keys(study, query)])


@pytest.fixture
def computed(monkeypatch):
    """A list that grows whenever the results page is computed."""
    calls, overview = [], reading.overview
    monkeypatch.setattr(reading, "overview", lambda *given: calls.append(1) or overview(*given))
    return calls


def changes_to(study, rng, admin):
    people = [factories.user(f"person{n}") for n in range(3)]
    people.append(factories.user("model", is_model=True))

    def task():
        return rng.choice(list(study.tasks.filter(practice=None)))

    def answer():
        ranks = rng.sample(range(25), rng.randint(3, 20))
        return studies.pattern(rng.choice(["shallow", "semantic"]), ranks)

    def undo():
        for standing in exclusions.standing_exclusions(study)[:1]:
            exclusions.undo_exclusion(standing, admin)

    def exclude_key():
        key = rng.choice(studies.key_tasks(study)).key
        exclusions.exclude_key(study, (key.layer, key.index), "Odd", admin)

    def submit():
        studies.submit(task(), rng.choice(people), answer())

    for person in people[:2]:
        for each in study.tasks.filter(practice=None):
            studies.submit(each, person, answer())
    return [
        submit,
        submit,
        undo,
        exclude_key,
        lambda: studies.skip(studies.key_tasks(study)[0], factories.user(f"skip{rng.random()}")),
        lambda: studies.adjudicate(task(), admin, answer()),
        lambda: exclusions.exclude_rater(study, rng.choice(people), "Careless", admin),
        lambda: unblind(people[2], [study]),
        lambda: members.remove_member(study.members.first()),
        lambda: save_guideline(study, f"Version {rng.random()}"),
        lambda: setup.add_keys(study, keys_per_layer=1, layers=[rng.randrange(2)]),
        lambda: setup.change_settings(study, annotators_per_key=rng.randint(1, 3)),
        lambda: setup.change_settings(study, name=f"Study {rng.random()}", state="closed"),
        # As a writer would that knew nothing of what is kept.
        lambda: Job.objects.update(model=f"model/{rng.random()}"),
        lambda: Annotation.objects.filter(assignment__task=task()).update(unblinded=True),
    ]


@pytest.mark.slow
def test_after_any_changes_it_is_what_it_would_be_afresh(admin, monkeypatch):
    rng, seen = random.Random(0), set()
    study = studies.study(factories.run(layers=2, keys=4), keys_per_layer=2, decoy_share=0.2)
    changes = changes_to(study, rng, admin)
    for change in rng.sample(changes, len(changes)) + rng.choices(changes, k=6):
        with suppress(UserError):
            change()
        kept = results_of(study)
        with monkeypatch.context() as plainly:
            plainly.setattr(reading, "remembered", lambda study, _, compute: compute(study))
            assert kept == results_of(study)
        seen.add(kept)
    assert len(seen) > 12


def test_work_in_hand_and_other_studies_do_not_spoil_it(annotator, api, computed):
    study = studies.study(members=[annotator])
    first = reading.read_results(study, {}).result
    rater = Rater(api(annotator), study, annotator)
    sheet = rater.claim()
    sheet |= rater.save(sheet, pattern()).json()
    studies.submit(studies.key_tasks(studies.study(study.run))[0], annotator)
    assert (repr(reading.read_results(study, {}).result), len(computed)) == (repr(first), 1)
    reading.read_results(study, {"syntax": "semantic"})
    assert len(computed) == 2
    assert rater.submit(sheet, pattern()).status_code == 200
    assert repr(reading.read_results(study, {}).result) != repr(first)


def test_an_upgrade_or_a_full_disk_has_it_computed_again(db, computed, monkeypatch):
    study = studies.study()
    reading.read_results(study, {})
    monkeypatch.setattr(remembered, "_CODE", "newer")
    monkeypatch.setattr(caches["reports"], "set", lambda *_: open("/", "wb"))  # noqa: PTH123, SIM115
    assert reading.read_results(study, {}).result and len(computed) == 2


def test_an_answer_that_comes_while_it_is_computed_is_in_the_next(transactional_db, annotator):
    study = studies.study(factories.run(layers=1, keys=1))

    def count_while_someone_answers(study):
        elsewhere(lambda: studies.submit(studies.key_tasks(study)[0], annotator))
        return Annotation.objects.count()

    assert remembered.remembered(study, "count", count_while_someone_answers) == 0
    assert remembered.remembered(study, "count", lambda _: Annotation.objects.count()) == 1


@pytest.fixture
def whole(admin):
    study = full_study()
    exclusions.exclude_key(study, (1, 100), "Odd", admin)
    return study


def test_a_change_to_any_column_changes_the_fingerprint(whole):
    before, tried = fingerprint(whole.pk), 0
    for rows in covered_rows(whole.pk):
        row = rows.last()
        for field in rows.model._meta.concrete_fields if row else ():
            if field.primary_key or field.is_relation or field.name in left_out(rows.model):
                continue
            value = getattr(row, field.name)
            if (other := _other_than(value, field)) is not None:
                one = rows.model._base_manager.filter(pk=row.pk)
                one.update(**{field.name: other})
                assert fingerprint(whole.pk) != before, field
                one.update(**{field.name: value})
                tried += 1
    assert tried > 80


def test_so_does_swapping_a_value_between_two_rows(db):
    study = studies.study()
    first, second = studies.key_tasks(study)[:2]
    before = fingerprint(study.pk)
    first.position, second.position = second.position, first.position
    first.save()
    second.save()
    assert fingerprint(study.pk) != before


def _other_than(value, field):
    kind = field.get_internal_type()
    if value is None:
        return None
    if kind == "BooleanField":
        return not value
    if kind == "DateTimeField":
        return value + timedelta(microseconds=1)
    if kind == "UUIDField":
        return uuid4()
    return value + 1000 if isinstance(value, int | float) else "other"


def test_reports_read_nothing_that_the_fingerprint_lacks(whole):
    covered = {rows.model for rows in covered_rows(whole.pk)} | {*WRITTEN_ONCE, Trigger}
    assert covered >= set(apps.get_app_config("studies").get_models())
    with pytest.MonkeyPatch.context() as plainly, CaptureQueriesContext(connection) as queries:
        plainly.setattr(reading, "remembered", lambda study, _, compute: compute(study))
        results_of(whole, {"answers": "adjudicated", "many_documents": "true"})
    sql = " ".join(query["sql"] for query in queries)
    tables = set(re.findall(r'(?:FROM|JOIN) "(\w+)"', sql))
    assert Study._meta.db_table in tables <= {model._meta.db_table for model in covered}
    # A worker fills these in later, so a key does not stand for them.
    assert '"coefficients"' not in sql
    assert not re.search(r"\"(reserved_until|draft|claimed_at)\" (IS|[<>=])|'open'", sql)
