"""The report on whether a model may stand in, against plain counts and a published package."""

import random
from statistics import mean

import krippendorff
import pytest

from annotate.studies.blinding import unblind
from tests.annotate.stats.test_alternative_annotator import plain
from tests.support import factories, studies

SIZE = 6
CATEGORIES = {"shallow": 0, "both": 1, "semantic": 2, "not-covered": 3}


def alpha(pairs):
    data = list(zip(*pairs, strict=True))
    return krippendorff.alpha(data, level_of_measurement="nominal")


def test_its_figures(db, researcher, api, pages):
    records = factories.key_records(layers=2, keys=17)
    for record in records:
        del record.triggers[SIZE:], record.reserve[:]
    study = studies.study(factories.run(2, records=records), decoy_share=0.05)
    route, rng = f"/api/v1/studies/{study.pk}/report/model/", random.Random(0)
    unblind(researcher, [study], [study.run])
    client = api(researcher)
    assert client.get(route).json()["answer"] == "No model has rated this study."
    model, *people = factories.user("m", is_model=True), factories.user("a"), factories.user("b")

    def label(task, user):
        shallow, semantic = (rng.sample(range(4), 3), rng.sample(range(1, SIZE), 3))
        studies.submit(
            task, user, studies.pattern("shallow", shallow), studies.pattern("semantic", semantic)
        )
        return [[[3, 2], [0, 1]][n in shallow][n in semantic] for n in range(SIZE)]

    for user in (model, *people):
        label(studies.decoy_tasks(study)[0], user)
    unrated, alone, *rest = studies.key_tasks(study)
    studies.skip(unrated, model), label(unrated, people[0])
    keys = {alone: (label(alone, model), {"annotator-1": label(alone, people[0])})}
    for task in rest:
        answers = {f"annotator-{n}": label(task, user) for n, user in enumerate(people, 1)}
        keys[task] = label(task, model), answers
        if len(keys) == 3:
            assert "too few keys" in client.get(route).json()["answer"]

    def sides(tasks, coded=lambda code: code):
        chosen = [keys[task] for task in tasks]
        with_model = [(m, own) for m, by_people in chosen for own in by_people.values()]
        among = [by_people.values() for _, by_people in chosen if len(by_people) == 2]
        return [
            [(coded(a), coded(b)) for one, other in side for a, b in zip(one, other, strict=True)]
            for side in (with_model, among)
        ]

    def check(found, expected):
        for side, pairs in zip(("model_with_people", "among_people"), expected, strict=True):
            assert found[side]["krippendorff_alpha"]["value"] == pytest.approx(alpha(pairs))
            assert found[side]["observed"]["value"] == pytest.approx(mean(a == b for a, b in pairs))

    result = client.get(route, {"annotators": "experts"}).json()
    check(result["overall"], sides(keys))
    assert [side["keys"] for side in result["overall"].values()] == [33, 32]
    assert (len(result["layers"]), len(result["categories"]), result["failed_keys"]) == (2, 4, 1)
    for one in result["layers"]:
        check(one, sides(task for task in keys if task.key.layer == one["layer"]))
    for one in result["categories"]:
        code = CATEGORIES[one["category"]]
        check(one, sides(keys, lambda given, code=code: int(given == code)))
        assert one["model_share"] == pytest.approx(
            mean(m.count(code) / 6 for m, _ in keys.values())
        )
    left_out, rate, _ = plain(list(keys.values()), 0.2)
    assert [one["p_value"] for one in result["test"]["people"]] == pytest.approx(
        [p for p, _ in left_out.values()]
    )
    assert result["answer"].startswith("Yes" if rate >= 0.5 else "No,")
    apart = {task.pk: mean(a != b for a, b in sides([task])[0]) for task in keys}
    shown = [one["disagreement"] for one in result["differing"]]
    assert shown == pytest.approx(sorted(apart.values(), reverse=True)[:10])
    assert shown == pytest.approx([apart[one["task"]] for one in result["differing"]])

    page = pages(researcher).get(f"/studies/{study.pk}/report/model/?annotators=experts")
    assert result["answer"] in page.text and "Model-labelled" in page.text
    assert client.get(route, {"rater": "annotator-1"}).status_code == 400
