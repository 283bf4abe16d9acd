"""How lab-v1/ was made. In a checkout of release 1: `PYTHONPATH=. python THIS_FILE DIR`.

Real processes mined and analysed a tiny random model, and a script labelled half of a study. Never
make the files again to get a test to pass.

With `--postgres` after DIR it made lab-v1-postgres/, of which the database, the file store and the
known answers are kept.
"""

import gzip
import json
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from tests.faults.lab import Lab
from tests.support.raters import pattern
from tests.support.servers import Postgres
from tests.support.tiny import tiny_model, tiny_sentences

MODEL, COMMIT = "tests/tiny", "a" * 40
ANALYSES = {
    "ablation": {"max_triggers": 3},
    "values": {},
    "composition": {"prefixes": 20},
    "attention": {"exemplars": 1},
    "recall": {"top_rank": 0},
}
FACTS = "subject,answer,template\nFrance,Paris,The capital of {} is\n"
TABLES = ("labels", "patterns", "annotations", "keys", "triggers", "ratings", "skips")


def mine_and_analyse(admin):
    corpus = admin.add_corpus(tiny_sentences(90))
    run = admin.finished(admin.queue_run(MODEL, corpus, keys_per_layer="4"))["id"]
    upload = {"files": {"files": ("facts.csv", FACTS)}, "data": {"holds": "facts"}}
    facts = admin.post("/api/v1/corpora/", **upload).json()["id"]
    sources = {"ablation": {"source_run": run}, "values": {"source_run": run}}
    jobs = {}
    for kind, options in ANALYSES.items():
        read = {"model": MODEL, "corpus": facts if kind == "recall" else corpus}
        job = admin.call("POST", "jobs/", kind=kind, options=options, **sources.get(kind, read))
        jobs[kind] = admin.finished(job["id"])["id"]
    return corpus, run, jobs


def label_half(lab, run):
    """One rater is left with a draft."""
    settings = {"name": "Half done", "run": run, "practice": False, "annotators_per_key": 2}
    study = lab.admin().call("POST", "studies/", **settings)["id"]
    for name, count in (("first", 6), ("second", 4)):
        rater = lab.invite(name)
        for n in range(count + 1):
            sheet = rater.call("POST", f"labelling/studies/{study}/claim/")["assignment"]
            route = f"labelling/assignments/{sheet['id']}/"
            patterns = [
                pattern(range(5 + n), "Seán’s 海", "shallow", basis="wording"),
                pattern(range(8, 12 + count), "=Ships", "semantic"),
            ]
            if n < count:
                rater.call("POST", route + "submit/", patterns=patterns[: 1 + n % 2])
            elif name == "first":
                rater.call("POST", route + "skip/", reason="Unclear")
            else:
                draft = {"patterns": patterns[:1]}
                rater.call("PUT", route + "draft/", revision=sheet["revision"], draft=draft)
    return study, rater, route


def make(out, lab, more=None):
    """`more` adds a later release's work, and gives its known answers."""
    server, admin = lab.serve(), lab.admin()
    corpus, run, jobs = mine_and_analyse(admin)
    study, rater, draft = label_half(lab, run)
    admin.call("POST", f"studies/{study}/unblind/")
    later = more(out, lab, corpus, run) if more else {}
    reports = ("", "agreement/", "keys/", "sensitivity/")
    routes = [f"studies/{study}/report/{name}" for name in reports]
    routes += [f"analyses/{job}/result/" for job in jobs.values()]
    routes += [f"runs/{run}/keys/", f"runs/{run}/", f"corpora/{corpus}/", f"studies/{study}/"]
    answers = later | {route: admin.call("GET", route) for route in routes}
    for table in TABLES:
        route = f"studies/{study}/export/?format=jsonl&table={table}"
        answers[route] = list(map(json.loads, admin.get(f"/api/v1/{route}").content.splitlines()))
    lab.keylore("export", "--job", run, "--out", out / "run.jsonl.gz")
    for kind, job in jobs.items():
        lab.keylore("export", "--job", job, "--out", out / f"{kind}.json")
    lab.keylore("export", study, "--format", "archive", "--out", out / "study.zip")

    lab.order("hold", 2)
    half_mined = admin.queue_run(MODEL, corpus, keys_per_layer="4")
    lab.holder(2)
    lab.keylore("backup", "--out", out / "backup.zip")
    known = {"run": run, "study": study, "jobs": jobs, "half_mined": half_mined, "answers": answers}
    known |= {"admin": admin.token, "rater": rater.token, "draft": rater.call("GET", draft)}
    (out / "known.json.gz").write_bytes(gzip.compress(json.dumps(known).encode()))
    server.signal_group(signal.SIGINT)
    assert server.wait() == 0
    shutil.rmtree(lab.home / "broker")
    shutil.make_archive(str(out / "home"), "zip", lab.home)


def main(more=None):
    out, folder = Path(sys.argv[1]).resolve(), Path(tempfile.mkdtemp())
    repository = folder / "hub" / f"models--{MODEL.replace('/', '--')}"
    model = tiny_model(repository / "snapshots" / COMMIT)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(COMMIT, encoding="ascii")
    shutil.make_archive(str(out / "hub"), "zip", folder / "hub")
    with ExitStack() as stack:
        server = stack.enter_context(Postgres()) if "--postgres" in sys.argv else None
        settings = {"HF_HUB_CACHE": folder / "hub", "KEYLORE_SHARD_TOKENS": 200}
        settings |= {"DATABASE_URL": server.url} if server else {}
        make(out, stack.enter_context(Lab(folder, model, **settings)), more)
        if server:
            dump = [server.programs / "pg_dump", "--format=custom", "--no-owner", server.url]
            (out / "database.dump").write_bytes(subprocess.check_output(dump))


if __name__ == "__main__":
    main()
