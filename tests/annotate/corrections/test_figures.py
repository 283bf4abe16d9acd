"""Random histories of answers, exclusions and undoing, against a plain account of what counts."""

import random

import pytest

from annotate.exports.importing import import_file
from annotate.labelling import slots
from annotate.studies import blinding
from annotate.studies.exclusions import exclude_key, exclude_rater, undo_exclusion
from annotate.studies.members import add_members
from annotate.studies.models import Study
from annotate.studies.progress import study_progress
from tests.annotate.exports.conftest import exported, rows_of
from tests.annotate.exports.reporting import all_figures
from tests.support import factories, studies
from tests.support import plain_report as plain

WANTED = 2


def address(task):
    return task.key.layer, task.key.index


def standing(log, task, out):
    """Rater → their latest blind answer, in the order of their first."""
    found = {}
    for answered, rater, patterns, later in log:
        if answered == task and not later and rater not in out and task not in out:
            found[rater] = patterns
    return found


def counted(log, task, out):
    of_people = [each for each in standing(log, task, out).items() if not each[0].is_model]
    return dict(of_people[:WANTED])


def keys_of(log, tasks, out):
    keys = [{"size": 25, "answers": counted(log, task, out)} for task in tasks]
    return [key for key in keys if key["answers"]]


def assert_report(report, keys):
    overall = report["distribution"]["overall"]
    assert overall["keys"] == len(keys)
    for name, expected in plain.shares(keys).items():
        assert [overall[name][end] for end in ("value", "low", "high")] == pytest.approx(expected)
    alpha = report["agreement"]["krippendorff_alpha"]["value"]
    if any(len(key["answers"]) > 1 for key in keys):
        assert alpha == pytest.approx(plain.agreement(keys)["krippendorff_alpha"])
    else:
        assert alpha is None


def live(rng, study, raters, admin):
    """Gives the answers in their order, and the rater or task of each exclusion that stands."""
    tasks, log, out = studies.key_tasks(study), [], {}
    for _ in range(8):
        for _ in range(5):
            task, rater, later = rng.choice(tasks), rng.choice(raters), rng.random() < 0.1
            patterns = [
                studies.pattern(kind, rng.sample(range(25), rng.randint(3, 20)))
                for kind in rng.sample(["shallow", "semantic"], rng.randint(0, 2))
            ]
            studies.submit(task, rater, *patterns, unblinded=later)
            log.append((task, rater, patterns, later))
        target = rng.choice([*raters, *tasks, *out, *out])
        if target in out:
            undo_exclusion(out.pop(target), admin)
        elif target in tasks:
            out[target] = exclude_key(study, address(target), "Garbled", admin)
        else:
            out[target] = exclude_rater(study, target, "Careless", admin)
    return log, out


@pytest.mark.parametrize("seed", range(4))
def test_everything_follows_exclusions_and_their_undoing(seed, study, people, admin, ask):
    blinding.unblind(admin, [study])
    raters = [*people, factories.user("bot", is_model=True)]
    [*_, newcomer] = add_members(study, [*raters, factories.user("newcomer")])
    log, out = live(random.Random(seed), study, raters, admin)
    tasks = studies.key_tasks(study)
    assert out

    assert_report(ask("get", "report/"), keys_of(log, tasks, out))
    counts = {task: len(counted(log, task, out)) for task in tasks if task not in out}
    progress = study_progress(study)
    assert progress.answers_counted == sum(counts.values())
    assert progress.answers_wanted == WANTED * len(counts)
    on_offer = slots.keys_left(newcomer).filter(slots.has_room(newcomer))
    assert set(on_offer) == {task for task, count in counts.items() if count < WANTED}

    rows = rows_of(study, "annotations")
    assert len(rows) == len(log)
    names = {member.user: member.pseudonym for member in study.members.all()}
    for task in tasks:
        given = [row for row in rows if (row["layer"], row["index"]) == address(task)]
        in_figures = {row["annotator"] for row in given if row["in_figures"]}
        assert in_figures == {names[rater] for rater in counted(log, task, out)}
        gone = standing(log, task, ()).keys() - standing(log, task, out).keys()
        excluded = [row["annotator"] for row in given if row["status"] == "excluded"]
        assert sorted(excluded) == sorted(names[rater] for rater in gone)

    whole = ask("get", "report/?with_excluded=true")
    assert_report(whole, keys_of(log, tasks, ()))
    agreement = ask("get", "report/agreement/?with_excluded=true")
    [variant] = [
        one for one in ask("get", "report/sensitivity/")["variants"] if one["group"] == "exclusions"
    ]
    assert variant["distribution"] == whole["distribution"]
    moves = [
        plain.key_share({"size": 25, "answers": counted(log, task, ())}, "shallow")
        - plain.key_share({"size": 25, "answers": counted(log, task, out)}, "shallow")
        for task in tasks
        if counted(log, task, out)
    ]
    assert variant["shift"]["shallow"] == pytest.approx(float(sum(moves) / len(moves)))

    for exclusion in out.values():
        undo_exclusion(exclusion, admin)
    own = {"computed_from": "Annotators’ answers", "shift": None}
    assert ask("get", "report/") == whole | own
    assert ask("get", "report/agreement/") == agreement


def test_an_archive_keeps_exclusions_and_history_and_they_can_be_undone_there(
    study, people, admin, tmp_path
):
    live(random.Random(0), study, people, admin)
    (tmp_path / "study.zip").write_bytes(exported(study, "archive"))
    copy = Study.objects.get(pk=import_file(tmp_path / "study.zip").id)
    assert all_figures(copy.pk) == all_figures(study.pk)
    assert rows_of(copy, "exclusions") == rows_of(study, "exclusions") != []
    story = [list(each.events.values_list("summary", "at")) for each in (study, copy)]
    assert story[0] == story[1]
    assert admin.username not in {event.by.username for event in copy.events.exclude(by=None)}
    before = all_figures(copy.pk)
    for each in (study, copy):
        for exclusion in each.exclusions.all():
            undo_exclusion(exclusion, admin)
    assert all_figures(copy.pk) == all_figures(study.pk) != before


@pytest.mark.parametrize("everything", ["keys", "raters"])
def test_a_study_with_everything_excluded_still_opens(everything, study, people, admin, pages):
    blinding.unblind(admin, [study])
    for task in studies.key_tasks(study):
        studies.submit(task, people[0], studies.pattern())
        if everything == "keys":
            exclude_key(study, address(task), "Garbled", admin)
    if everything == "raters":
        exclude_rater(study, people[0], "Careless", admin)
    client = pages(admin)
    reports = ("", "agreement/", "sensitivity/", "keys/", "paper/", "carelessness/")
    for part in ("", "settings/", "adjudicate/", *(f"report/{each}" for each in reports)):
        response = client.get(f"/studies/{study.pk}/{part}")
        assert response.status_code == 200
        assert "No annotator has labelled" not in response.text, part
    assert exported(study, "huggingface")
