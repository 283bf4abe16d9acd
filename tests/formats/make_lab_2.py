"""How lab-v2/ was made. In a checkout of release 2: `python -m tests.formats.make_lab_2 DIR`.

It is release 1's lab, and a mixed study of keys and features with its own scheme, a crowd, a model
rater and an exclusion. A script gave every answer. Never make the files again to pass a test.
"""

import json
import re
from contextlib import ExitStack

from tests.formats import make_lab_1
from tests.support.dictionaries import sparsify_dictionary
from tests.support.processes import Client
from tests.support.stand_in import StandIn, by_last_token

SCHEME = {
    "bases": [
        {"name": "wording", "label": "Wording", "kind": "shallow"},
        {"name": "mood", "label": "Mood", "kind": "semantic"},
    ],
    "questions": [{"name": "clarity", "text": "How clear?", "type": "scale", "min": 1, "max": 5}],
}
TABLES = ("labels", "keys", "responses", "exclusions", "participants", "model_answers", "estimates")


def mine_features(lab, corpus):
    folder = sparsify_dictionary(lab.folder / "h.1", k=32)
    form = {"model": make_lab_1.MODEL, "corpus": corpus, "dictionary_folder": "h.1"}
    with ExitStack() as stack:
        files = [("dictionary_files", stack.enter_context(f.open("rb"))) for f in folder.iterdir()]
        sent = lab.admin().post("/api/v1/runs/", data=form, files=files)
    assert sent.ok, sent.text
    return lab.admin().finished(sent.json()["id"])["id"]


def label(rater, study, offset):
    route, number = f"labelling/studies/{study}/claim/", 0
    while sheet := rater.call("POST", route)["assignment"]:
        number += 1
        patterns = [{"description": "Glum", "basis": "mood", "rows": [*range(3 + number % 7)]}]
        body = {"patterns": patterns, "responses": {"clarity": 1 + (number + offset) // 2 % 5}}
        rater.call("POST", f"labelling/assignments/{sheet['id']}/submit/", **body)


def join_a_crowd(lab, study):
    link = lab.admin().call("POST", f"studies/{study}/links/", places=3, keys=1, consent="May we?")
    address = re.search(r"/take-part/[^/]+/", json.dumps(link))[0] + "?PROLIFIC_PID=5f3ab"
    with Client(lab.url) as visitor:
        page = visitor.get(address).text
        form = dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', page))
        assert visitor.submit(address, **form, answer="agree").status_code == 302


def figures(node):
    """Without the sentences, which a later release may word better."""
    if isinstance(node, list):
        return list(map(figures, node))
    if not isinstance(node, dict):
        return node
    return {name: figures(each) for name, each in node.items() if not _is_prose(each)}


def _is_prose(value):
    return any(map(_is_prose, value)) if isinstance(value, list) else str(value).endswith(".")


def more(out, lab, corpus, run):
    admin, features = lab.admin(), mine_features(lab, corpus)
    settings = {"name": "Mixed", "run": run, "other_runs": [features], "practice": False}
    study = admin.call("POST", "studies/", **settings, **SCHEME, keys_per_layer=3)["id"]
    for offset, name in enumerate(("third", "fourth")):
        label(lab.invite(name), study, offset)
    join_a_crowd(lab, study)

    def answer(asked):
        return json.dumps(json.loads(by_last_token(asked)) | {"responses": {"clarity": 3}})

    with StandIn(answer) as endpoint:
        lab.keylore("rate", study, "--endpoint", endpoint.url, "--model", "stand-in")
    base = f"studies/{study}/"
    admin.call("POST", f"{base}unblind/")
    key = admin.call("GET", f"{base}report/keys/")["results"][0]
    place = {"key": [key["layer"], key["index"]], "run": run}
    admin.call("POST", f"{base}exclusions/", reason="A test", **place)

    routes = [f"{base}report/{part}/" for part in ("sources", "questions", "agreement")]
    known = {route: figures(admin.call("GET", route)) for route in routes}
    for table in TABLES:
        route = f"{base}export/?format=jsonl&table={table}"
        known[route] = list(map(json.loads, admin.get(f"/api/v1/{route}").content.splitlines()))
    lab.keylore("export", study, "--format", "archive", "--out", out / "mixed.zip")
    lab.keylore("export", "--job", features, "--out", out / "features.keylore")
    (out / "design.json").write_text(json.dumps(admin.call("GET", f"{base}design/")), "utf-8")
    return known


if __name__ == "__main__":
    make_lab_1.main(more)
