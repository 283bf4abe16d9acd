"""A small study with one of everything. Its text and labels are made up, and show nothing."""

import tempfile
from dataclasses import replace
from pathlib import Path

from tests.support import factories
from tests.support.studies import (
    adjudicate,
    assignment,
    decoy_tasks,
    key_tasks,
    pattern,
    skip,
    study,
    submit,
)

AWKWARD = [
    "= Harbour = opens",
    "@-@ marked ship",
    "-3 degrees north",
    "+ one more stone",
    'Seán 🙂 中文, "quoted"; done',
    "a line\u2028apart \\ <b>bold</b>",
]
DRAFT = "An unfinished thought"
QUESTION = {"name": "sort", "text": "@What sort?", "type": "choice", "choices": ["=word", "topic"]}
PEOPLE = ("first.person", "second.person", "third.person")


def write_run(path, layers=2, keys=2):
    """Key 0:100 starts with the `AWKWARD` prefixes."""
    from mining.triggers.runfile import write_run_file
    from mining.triggers.storing import write_store

    records = [
        replace(each, reserve=each.reserve[:3]) for each in factories.key_records(layers, keys)
    ]
    records[0].triggers[: len(AWKWARD)] = [
        factories.trigger_record(text, 5 - rank / 16, rank) for rank, text in enumerate(AWKWARD)
    ]
    header = {"model": "tests/made-up", "revision": "f" * 40, "layers": layers, "top": 25}
    header |= {"sentences": 1000, "prefixes": 9500, "seed": 3, "options": {}}
    header["notes"] = ["Made up for tests. No model was run."]
    with tempfile.TemporaryDirectory() as folder:
        write_store(Path(folder, "store"), header, records)
        write_run_file(Path(folder, "store"), path)
    return path


def full_study(layers=2, keys=2, **scheme):
    from django.utils import timezone

    from annotate.runs.keys import ensure_triggers
    from annotate.runs.results import import_run
    from annotate.studies.blinding import unblind
    from annotate.studies.exclusions import exclude_key, exclude_rater, undo_exclusion
    from annotate.studies.guidelines import save_guideline

    with tempfile.TemporaryDirectory() as folder:
        run = import_run(write_run(Path(folder, "run.jsonl"), layers, keys), name="A made-up run")
    made = study(run, name="Labels made up for tests", decoy_share=0.2, practice=True, **scheme)
    said = {"responses": {"sort": "=word"}} if scheme else {}
    ensure_triggers(run.keys.filter(tasks__study=made))
    save_guideline(made, "These labels were made up for tests. They follow no guideline.")
    first, second, third = map(factories.user, PEOPLE)
    model = factories.user("a.model", is_model=True)
    a, b, c, d, *rest = key_tasks(made)

    submit(made.tasks.filter(key=None).first(), first, pattern())
    submit(a, first, pattern(description="Revised later"))
    submit(a, second, pattern("shallow", range(5), "=SUM(A1)", "wording"), note="@note")
    submit(a, first, pattern("shallow", range(4), "Signs"), pattern("semantic", [3, 4, 5], "海"))
    submit(a, third, pattern())
    submit(a, model, pattern("semantic", range(25), "Everything", "topic"))
    _asked(made.members.get(user=model), a.key, b.key)
    submit(b, first, active_seconds=12.5, aids=["search"], **said)
    verified = submit(b, second, pattern("semantic", [7, 8, 9], "Ships"))
    submit(c, second, pattern("semantic", range(10, 20), "Rivers", "topic"))
    skip(c, first, "-unclear")
    assignment(d, second, draft={"patterns": [{"description": DRAFT}]})
    submit(decoy_tasks(made)[0], first, pattern())
    for n, task in enumerate(rest + decoy_tasks(made)[1:]):
        submit(task, first, pattern("semantic", range(3 + n % 9), basis="topic"))
        submit(task, second, pattern(ranks=range(n % 7, 12), basis="syntax"))
    verified.verifications.create(
        member=made.members.get(user=third),
        prefixes=["old ship", "seven stones"],
        endings=[[3, False], [5, False]],
        truth=[True, False],
        chosen=[True, True],
        submitted_at=timezone.now(),
    )
    unblind(third, [made])
    submit(d, third, pattern())
    judge = factories.user("the.judge", "researcher")
    adjudicate(a, judge, pattern("shallow", range(4), "Signs"), note="Settled")
    boss = factories.user("the.admin", "admin")
    undo_exclusion(exclude_rater(made, second, "=A slip of the hand", boss), boss)
    undo_exclusion(exclude_key(made, (0, 100), "Another slip", boss), boss)
    return made


def _asked(member, answered, failed):
    """What a built-in model rater leaves."""
    job = member.rating_jobs.create(
        **{"name": "made-up", "model": "made-up", "endpoint": "http://127.0.0.1/v1"},
        options={"temperature": 0.0, "attempts": 1},
        guideline=member.study.guidelines.first(),
        instructions="Made up",
        state="done",
    )
    answer = [pattern("semantic", range(25), "Everything", "topic")]
    member.model_answers.create(key=answered, state="answered", answer=answer, job=job)
    member.model_answers.create(key=failed, state="failed", error="=No JSON", job=job)
    job.exchanges.create(key=failed, attempt=1, prompt="A\nlist", ranks=[1, 0], reply="-No")
