"""Making and correcting a study of several sources, where a layer and an index name no task."""

from collections import Counter

import pytest

from annotate.explorer.search import rows_for
from annotate.runs.key_spaces import twin_runs
from annotate.studies.additions import additions, take_back
from annotate.studies.blinding import cost_of, is_unblinded, unblind
from annotate.studies.exposure import labelled_elsewhere
from annotate.studies.history import study_history
from annotate.studies.key_labels import labels_of
from annotate.studies.models import Study
from annotate.studies.setup import add_keys
from mining.errors import UserError
from tests.annotate.mixed.conftest import feature_run, key_run, records, tasks_of
from tests.support import studies


def held(study):
    rows = study.tasks.filter(practice=None).values_list("key__run", "key__decoy")
    return Counter((run, bool(decoy)) for run, decoy in rows)


def test_the_api_makes_one_with_each_sources_own_decoys(api, admin, keys, features):
    asked = {"run": keys.pk, "other_runs": [features.pk], "keys_per_layer": 3, "decoy_share": 0.25}
    made = api(admin).post("/api/v1/studies/", asked).json()
    assert made["run"] == keys.pk
    assert made["sources"] == [
        {"run": keys.pk, "name": "Keys", "unit": "key"},
        {"run": features.pk, "name": "Features", "unit": "feature"},
    ]
    each = {(run.pk, decoy): 2 if decoy else 6 for run in (keys, features) for decoy in (0, 1)}
    assert held(Study.objects.get()) == each
    assert api(admin).get(f"/api/v1/studies/?run={features.pk}").json()["count"] == 1


def test_runs_of_one_model_meet_in_shared_layers_with_full_rows(keys):
    mined = records(1, layers=[1])
    del mined[0].triggers[10:], mined[0].reserve[:]
    study = studies.study(keys, other_runs=[feature_run(layers=[1], records=mined)])
    tasks = studies.key_tasks(study)
    assert {(task.key.layer, task.key.size) for task in tasks} == {(1, 25)}
    assert list(held(study).values()) == [3, 3]
    with pytest.raises(UserError, match="“Features” has no feature to give"):
        studies.study(keys, other_runs=study.runs[1:], layers=[0])


def test_a_decoy_that_two_runs_mined_is_taken_once(keys):
    twin = feature_run(records=[*records(1)[:8], *records(0)[8:]])
    study = studies.study(keys, other_runs=[twin], decoy_share=0.5)
    tops = [task.key.triggers.first().prefix for task in studies.decoy_tasks(study)]
    assert len(tops) == len(set(tops)) == 4
    assert held(study)[keys.pk, True] == held(study)[twin.pk, True]


def test_runs_that_cannot_be_compared_blind_are_refused(db):
    def run(text, size=25, **fields):
        mined = records(0, keys=1)[:1]
        del mined[0].triggers[size:]
        return key_run(records=mined, header={"corpus": {"hash": text}}, **fields)

    first = run("a")
    for other, cause in (
        (first, "given twice"),
        (run("a"), "mined the same keys"),
        (run("b", model="tests/other"), "did not read the same text"),
        (run("a", 10, model="tests/other"), "kept 25 and 10 triggers"),
        (run("a", model="tests/other", state="running"), "has not finished"),
    ):
        with pytest.raises(UserError, match=cause):
            studies.study(first, other_runs=[other])
    assert not Study.objects.exists()


def test_keys_are_added_and_taken_back_by_source(mixed, keys, features, admin):
    before = held(mixed)
    [place] = features.keys.filter(decoy="", layer=0, tasks=None).values_list("layer", "index")
    with pytest.raises(UserError, match=f"{features.pk} for “Features”"):
        add_keys(mixed, keys=[place])
    add_keys(mixed, keys_per_layer=1, run=keys.pk)
    middle = held(mixed)
    assert middle - before == {(keys.pk, False): 2, (keys.pk, True): 1}
    add_keys(mixed, keys=[place], run=features.pk)
    entry = study_history(mixed, admin, blind=False)[0]
    assert (entry.keys, entry.runs) == ([list(place)], [features.pk])
    # The keys now have that layer and index too, and must keep them.
    take_back(additions(mixed).last(), admin)
    assert held(mixed) == middle
    take_back(additions(mixed).first(), admin)
    assert held(mixed) == before


def test_excluding_a_key_needs_its_source(keys, features, api, admin):
    study = studies.study(keys, other_runs=[features])
    address, asked = f"/api/v1/studies/{study.pk}/exclusions/", {"reason": "Odd", "key": [0, 100]}
    assert "several sources" in api(admin).post(address, asked).text
    assert api(admin).post(address, asked | {"run": features.pk}).json()["run"] == features.pk
    assert [task.key.run_id for task in study.tasks.filter(excluded=True)] == [features.pk]


def test_what_is_seen_of_one_source_gives_away_that_source_alone(keys, researcher, annotator):
    other_model = key_run(2, model="tests/other")
    mixed = studies.study(keys, other_runs=[other_model], layers=[0])
    assert cost_of(researcher, [other_model]).studies == [mixed]

    again = key_run(3, model="tests/other")
    same, deeper = (studies.study(again, layers=[layer]) for layer in (0, 1))
    features = studies.study(feature_run(model="tests/other"))
    assert cost_of(researcher, [mixed]).studies == [mixed, same]
    assert set(cost_of(researcher, [features]).studies) == {features}

    studies.submit(tasks_of(same, again)[0], annotator)
    assert labelled_elsewhere(mixed, annotator) == {tasks_of(mixed, other_model)[0].pk}

    unblind(researcher, [deeper])
    assert not is_unblinded(researcher, studies.study(keys, layers=[1]))
    assert is_unblinded(researcher, studies.study(keys, other_runs=[other_model], layers=[1]))


def test_the_explorer_shows_a_label_under_its_own_source(keys, features, annotator):
    study = studies.study(keys, other_runs=[features])
    studies.submit(tasks_of(study, features)[0], annotator, studies.pattern())
    assert not rows_for(keys, [(0, 100)])[0].descriptions
    [labels] = labels_of(twin_runs(features))[0, 100]
    assert labels.run_id == features.pk
    assert features.drawing_studies == [study]
