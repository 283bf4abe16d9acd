"""Studies of a run whose triggers are still in its store, as after mining."""

from dataclasses import replace

import pytest

from annotate.runs.models import Probe, Trigger
from annotate.runs.results import kept
from annotate.studies import setup
from mining.triggers.storing import write_store
from tests.support import factories, studies

RECORDS = factories.key_records(layers=2, keys=4)


@pytest.fixture
def run(db, tmp_path):
    """Like a run of all keys, it has no per-token coefficients."""
    records = [
        replace(record, triggers=[replace(each, coefficients=None) for each in record.triggers])
        for record in RECORDS
    ]
    made = factories.run(layers=2, keys=0)
    Trigger.objects.all().delete()
    made.keys.all().delete()
    write_store(tmp_path / "store", {"model": made.model, "top": 25}, records)
    with kept("mine", tmp_path / "store") as result:
        result.save_on(made)
    return made


def test_only_sampled_keys_are_fetched_and_more_can_follow(run):
    study = studies.study(run, keys_per_layer=1, decoy_share=0.3)
    assert Trigger.objects.count() == (2 + 1) * 50
    setup.add_keys(study, keys_per_layer=2)
    assert Trigger.objects.count() == (6 + 3) * 50
    mined = {(record.layer, record.index, record.decoy or ""): record for record in RECORDS}
    for task in study.tasks.filter(practice=None):
        record = mined[task.key.layer, task.key.index, task.key.decoy]
        shown = task.key.triggers.filter(rank__lt=25)
        assert [each.prefix for each in shown] == [each.prefix for each in record.triggers]


def test_verification_gets_its_random_prefixes_with_no_decoy_task(run):
    study = studies.study(run, keys_per_layer=1)
    setup.change_settings(study, verification=True)
    assert Trigger.objects.filter(key__decoy="random_prefixes").count() == 2 * 50
    assert not studies.decoy_tasks(study)


def test_heat_maps_are_asked_of_a_worker(run, admin, pages):
    study = studies.study(run, keys_per_layer=1)
    assert not Probe.objects.exists()
    setup.change_settings(study, show_coefficients=True)
    assert {probe.key for probe in Probe.objects.all()} == {t.key for t in studies.key_tasks(study)}
    assert "Raters see no heat maps" in pages(admin).get(f"/studies/{study.pk}/settings/").text
