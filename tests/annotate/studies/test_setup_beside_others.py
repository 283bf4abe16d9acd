"""Setting a study up while others go on saving, and while another admin changes it."""

import hashlib

import pytest

from annotate.runs import keys
from annotate.runs.models import Trigger
from annotate.studies import setup
from annotate.studies.models import Study, Task
from mining.triggers.store import TriggerStore
from tests.support import factories, studies
from tests.support.connections import elsewhere


@pytest.fixture
def stored(transactional_db, tmp_path, monkeypatch):
    monkeypatch.setattr(keys, "_KEYS_A_TURN", 2)
    return factories.stored_run(tmp_path, factories.key_records(layers=2, keys=4))


def test_others_write_and_see_no_study_while_triggers_are_fetched(stored, monkeypatch):
    read, seen = TriggerStore.key, []

    def write_and_look():
        factories.user(f"person{len(seen)}")
        return Study.objects.count(), Trigger.objects.count()

    def key(store, *name):
        seen.append(elsewhere(write_and_look))
        return read(store, *name)

    monkeypatch.setattr(TriggerStore, "key", key)
    studies.study(stored, keys_per_layer=3)
    assert seen == [(0, 0), (0, 0), (0, 100), (0, 100), (0, 200), (0, 200)]


def test_a_study_that_fails_midway_leaves_none_and_can_be_made_again(stored, monkeypatch):
    read, calls = TriggerStore.key, iter(range(3, -100, -1))
    monkeypatch.setattr(TriggerStore, "key", lambda *given: 1 / next(calls) and read(*given))
    with pytest.raises(ZeroDivisionError):
        studies.study(stored)
    assert not Study.objects.exists() and not Task.objects.exists()
    made = studies.study(stored)
    assert [task.key.triggers.count() for task in studies.key_tasks(made)] == [50] * 8


def meanwhile(monkeypatch, action):
    """`action` happens once, after the draw and before the study is locked."""
    load = setup._load_triggers

    def load_and_act(*given):
        load(*given)
        monkeypatch.setattr(setup, "_load_triggers", load)
        action()

    monkeypatch.setattr(setup, "_load_triggers", load_and_act)


def test_two_admins_who_add_keys_at_once_each_get_their_number(db, monkeypatch):
    study = studies.study(keys_per_layer=1)
    meanwhile(monkeypatch, lambda: setup.add_keys(study, keys_per_layer=1))
    assert setup.add_keys(study, keys_per_layer=1) == 3
    assert sorted(task.position for task in studies.key_tasks(study)) == list(range(9))


def test_a_decoy_that_is_claimed_while_decoys_are_dropped_stays(db, monkeypatch):
    study = studies.study(decoy_share=0.2)
    claimed = studies.decoy_tasks(study)[1]
    meanwhile(monkeypatch, lambda: studies.assignment(claimed, factories.user("quick")))
    setup.change_settings(study, decoy_share=0)
    [kept] = studies.decoy_tasks(study)
    assert (kept, kept.position) == (claimed, 0)


def test_a_seed_gives_the_tasks_that_it_gave_in_release_1(db):
    study = studies.study(keys_per_layer=2, decoy_share=0.2, overlap_share=0.5, seed=7)
    studies.submit(studies.key_tasks(study)[1], factories.user("first"))
    setup.add_keys(study, keys_per_layer=1)
    setup.change_settings(study, decoy_share=0.3)
    tasks = study.tasks.filter(practice=None)
    rows = list(tasks.values_list("key__layer", "key__index", "key__decoy", "position", "wanted"))
    assert hashlib.sha256(repr(rows).encode()).hexdigest()[:16] == "7356f360660d17f4"
