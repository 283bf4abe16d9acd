from collections import Counter

import pytest

from annotate.runs.models import Key
from annotate.studies import setup
from annotate.studies.answers import study_answers
from mining.catalog import MiningOptions
from mining.errors import UserError
from mining.triggers.keys import choose_rows
from mining.triggers.storing import MISSING
from tests.support import factories, studies

pytestmark = pytest.mark.django_db


def work(study):
    return list(study.tasks.filter(practice=None).select_related("key"))


def keys_of(study):
    return [(task.key.layer, task.key.index) for task in studies.key_tasks(study)]


def test_the_default_study():
    study = setup.create_study(factories.run(layers=3, keys=6))
    tasks = work(study)
    assert Counter(task.key.decoy for task in tasks) == {
        "": 18,
        "random_prefixes": 1,
        "random_direction": 1,
    }
    assert {task.wanted for task in tasks} == {2}
    assert [task.position for task in tasks] == list(range(20))
    assert [task.pk for task in tasks] == sorted(task.pk for task in tasks)
    assert study.name == "A test run"
    assert "at least 3" in study.guidelines.get(version=1).text
    practice = list(study.practice_keys.all())
    assert [len(key.prefixes) for key in practice] == [25, 25, 25]
    assert all(key.model_labelled for key in practice)


def test_a_seed_fixes_the_sample_and_the_order():
    run = factories.run()
    first, again, other = (
        [task.key_id for task in work(studies.study(run, keys_per_layer=2, seed=seed))]
        for seed in (1, 1, 2)
    )
    assert first == again != other
    assert len(first) == 6


def test_the_guideline_and_practice_follow_the_basis_rule():
    study = studies.study(basis_rule={"word_class": "shallow"})
    assert "| Ends with a colour | shallow |" in study.guidelines.get().text
    answers = [pattern for key in study.practice_keys.all() for pattern in key.answer]
    assert {p["kind"] for p in answers if p["basis"] == "word_class"} == {"shallow"}


def test_shared_keys_come_first_and_from_every_layer():
    tasks = work(studies.study(annotators_per_key=3, overlap_share=0.25))
    assert [task.wanted for task in tasks] == [3] * 3 + [1] * 9
    assert {task.key.layer for task in tasks[:3]} == {0, 1, 2}


def test_dead_and_tiny_keys_are_not_sampled():
    run = factories.run(layers=1, keys=3)
    run.keys.filter(index=100).update(flags=["dead"])
    run.keys.filter(index=107).update(size=2)
    study = studies.study(run)
    assert keys_of(study) == [(0, 114)]
    with pytest.raises(UserError, match="0:107 has fewer than 3 triggers"):
        setup.add_keys(study, keys=[(0, 107)])
    assert setup.add_keys(study, keys=[(0, 100), (0, 100), (0, 114)]) == 1


def test_a_large_run_is_sampled(monkeypatch):
    monkeypatch.setattr("annotate.studies.sampling.MOST_TAKEN_WHOLE", 10)
    assert len(keys_of(studies.study(factories.run(layers=1, keys=11)))) == 10


@pytest.mark.parametrize(
    ("run_state", "arguments", "message"),
    [
        ("running", {}, "has not finished"),
        ("done", {"keys": [(0, 5)]}, "did not mine key 0:5"),
        ("done", {"layers": [7]}, "no keys left to add in those layers"),
        ("done", {"decoy_share": 1}, "decoy_share"),
        ("done", {"overlap_share": float("nan")}, "must be a number"),
        ("done", {"basis_rule": {"rhyme": "shallow"}}, "basis rule"),
    ],
)
def test_a_refused_study_leaves_nothing(run_state, arguments, message):
    run = factories.run(layers=1, keys=1, state=run_state)
    with pytest.raises(UserError, match=message):
        studies.study(run, **arguments)
    assert not run.studies.exists()


def test_added_keys_mix_in_after_the_begun_ones_with_their_decoys(people):
    study = studies.study(keys_per_layer=2, decoy_share=0.25)
    begun = work(study)[:2]
    for task in begun:
        studies.submit(task, people[0])
    assert setup.add_keys(study) == 6
    tasks = work(study)
    assert tasks[:2] == begun
    assert [task.position for task in tasks] == list(range(16))
    assert len(set(keys_of(study))) == 12
    layers = [task.key.layer for task in tasks if not task.key.decoy]
    assert all(set(layers[start : start + 3]) == {0, 1, 2} for start in range(0, 12, 3))
    with pytest.raises(UserError, match="no keys left"):
        setup.add_keys(study)


def test_changing_the_overlap_keeps_every_counted_answer(study, people):
    first = work(study)[0]
    for user in people[:2]:
        studies.submit(first, user)
    setup.change_settings(study, annotators_per_key=1)
    assert [task.wanted for task in work(study)] == [2] + [1] * 11
    assert {answer.status for answer in study_answers(study)} == {"counted"}
    setup.change_settings(study, annotators_per_key=3)
    assert {task.wanted for task in work(study)} == {3}


def test_decoys_follow_the_settings_but_a_begun_one_stays(people):
    study = studies.study(decoy_share=0.2, direction_decoys=False)
    decoys = studies.decoy_tasks(study)
    assert [task.key.decoy for task in decoys] == ["random_prefixes"] * 3
    studies.submit(decoys[0], people[0])
    setup.change_settings(study, decoy_share=0)
    assert studies.decoy_tasks(study) == decoys[:1]
    assert len(keys_of(study)) == 12
    assert study.tasks.filter(key=None).count() == 3


@pytest.mark.parametrize(("share", "shared"), [(0, 0), (0.25, 3), (0.3, 4), (1, 12)])
def test_the_overlap_is_a_share_of_real_keys_wherever_the_decoys_fall(share, shared):
    run = factories.run()
    for seed in range(4):
        study = studies.study(run, overlap_share=share, decoy_share=0.3, seed=seed)
        assert sum(task.wanted == 2 for task in studies.key_tasks(study)) == shared
        wanted = [task.wanted for task in work(study)]
        assert wanted == sorted(wanted, reverse=True)
        assert share not in (0, 1) or len(set(wanted)) == 1


@pytest.mark.parametrize(
    ("layers", "per_layer", "decoys"), [(6, 10, (4, 3)), (12, 10, (7, 6)), (2, 150, (17, 16))]
)
def test_the_decoys_that_a_run_mines_make_a_tenth_of_the_tasks(
    layers, per_layer, decoys, monkeypatch
):
    monkeypatch.setattr(setup, "ensure_triggers", lambda keys: None)
    rows = choose_rows(MiningOptions(keys_per_layer=str(per_layer)), [3072] * layers)
    mined = [
        *(
            (layer, None, "random_direction") if index == MISSING else (layer, index, "")
            for layer, index in zip(rows.layer.tolist(), rows.index.tolist(), strict=True)
        ),
        *((layer, None, "random_prefixes") for layer in rows.layer[rows.matched].tolist()),
    ]
    run = factories.run(layers=0)
    Key.objects.bulk_create(
        Key(run=run, layer=layer, index=index, decoy=decoy, size=25)
        for layer, index, decoy in mined
    )
    held = Counter(
        task.key.decoy for task in work(setup.create_study(run, keys_per_layer=per_layer))
    )
    assert (held["random_prefixes"], held["random_direction"]) == decoys
    assert round(sum(decoys) / held.total(), 2) == 0.1


def test_decoys_come_from_the_studys_layers_and_copy_no_dead_key():
    run = factories.run(layers=4, keys=2)
    for seed in range(3):
        study = studies.study(run, layers=[2], decoy_share=0.5, seed=seed)
        assert [task.key.layer for task in studies.decoy_tasks(study)] == [2, 2]
    run.keys.filter(decoy="random_prefixes", layer__lt=3).update(flags=["dead"])
    study = studies.study(run, decoy_share=0.5, direction_decoys=False)
    assert [task.key.layer for task in studies.decoy_tasks(study)] == [3]
