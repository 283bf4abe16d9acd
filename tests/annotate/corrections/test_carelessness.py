import pytest

from annotate.studies import blinding
from annotate.studies.exclusions import exclude_rater
from tests.support import factories, studies
from tests.support import plain_report as plain

EVERYTHING = studies.pattern("semantic", range(25))


@pytest.fixture
def study(people):
    return studies.study(
        factories.run(keys=2), people, annotators_per_key=3, decoy_share=0.5, practice=True
    )


@pytest.fixture
def keys(study, people):
    """Two careful people, one who ticks everything in haste, and one who finds nothing."""
    practice = study.practice_keys.first()
    studies.submit(practice.task, people[0], *practice.answer)
    studies.submit(practice.task, people[3])
    found = []
    for number, task in enumerate(studies.key_tasks(study)):
        careful = [studies.pattern(ranks=range(5 + number + extra)) for extra in (0, 1)]
        answers = {0: careful[:1], 1: careful[1:], 2: [EVERYTHING]}
        for rater, seconds in enumerate((90, 60, 15, 80)):
            studies.submit(task, people[rater], *answers.get(rater, ()), active_seconds=seconds)
        found.append({"size": 25, "answers": answers})
    for task in studies.decoy_tasks(study):
        random_prefixes = task.key.decoy == "random_prefixes"
        studies.submit(task, people[0], studies.pattern(ranks=range(5 if random_prefixes else 20)))
        studies.submit(task, people[2], EVERYTHING)
    return found


def test_the_first_signs_leave_the_admin_blind(study, keys, people, admin, ask):
    exclude_rater(study, people[2], "Careless", admin)
    signs = {row["username"]: row for row in ask("get", "carelessness/")["results"]}
    measures = ("answers", "median_seconds", "blanket_share", "no_pattern_share", "flags")
    assert {name: [row[each] for each in measures] for name, row in signs.items()} == {
        "person0": [12, 90, 0, 0, []],
        "person1": [6, 60, 0, 0, []],
        "person2": [12, 15, 1, 0, ["median_seconds", "blanket_share"]],
        "person3": [6, 80, 0, 1, ["practice_score", "no_pattern_share"]],
    }
    assert signs["person0"]["practice_score"] == 1
    assert not blinding.is_unblinded(admin, study)


def test_decoys_and_agreement_need_unblinding(study, keys, people, admin, ask):
    def alpha(*raters):
        kept = [key | {"answers": {r: key["answers"][r] for r in raters}} for key in keys]
        return pytest.approx(plain.agreement(kept)["krippendorff_alpha"])

    def signs():
        measures = ("decoy_coverage", "alpha_with", "alpha_without", "flags")
        rows = ask("get", "report/carelessness/")["results"]
        return {row["username"]: [row[each] for each in measures] for row in rows}

    ask("get", "report/carelessness/", status=403)
    blinding.unblind(admin, [study])
    careless = [1, alpha(0, 1, 2), alpha(0, 1), ["decoy_coverage", "alpha_without"]]
    assert signs() == {
        "person2": careless,
        "person0": [pytest.approx(0.2), alpha(0, 1, 2), alpha(1, 2), []],
        "person1": [None, alpha(0, 1, 2), alpha(0, 2), []],
        "person3": [None, alpha(0, 1, 2), None, []],
    }
    exclude_rater(study, people[2], "Careless", admin)
    assert signs()["person2"] == careless
