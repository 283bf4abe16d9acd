"""Queue a run, make a study, label it as a model rater, and read the labels into pandas.

Usage: python model_rater.py ADDRESS MODEL CORPUS_FILE, with an admin's token in KEYLORE_TOKEN.
"""

import io
import os
import sys
import time
from collections import defaultdict
from pathlib import Path

import pandas
import requests

address, model, corpus_file = sys.argv[1:]


def call(method, route, token=os.environ["KEYLORE_TOKEN"], **options):
    headers = {"Authorization": f"Bearer {token}"}
    url = f"{address}/api/v1/{route}"
    response = requests.request(method, url, headers=headers, timeout=600, **options)
    if not response.ok:
        sys.exit(f"{method} {route}: {response.status_code} {response.text}")
    return response


def post(route, body=None, **options):
    return call("POST", route, json=body, **options).json()


def find_patterns(rows):
    """Ask your model here. This stand-in groups the rows by their last token."""
    endings = defaultdict(list)
    for row in rows:
        endings[row["last_token"].strip()].append(row["row"])
    return [
        {"description": f"Ends with “{ending}”", "basis": "wording", "rows": numbers}
        for ending, numbers in endings.items()
        if len(numbers) >= 3
    ]


# Queue a run, and wait for it.
with Path(corpus_file).open("rb") as file:
    corpus = post("corpora/", files={"files": file})
run = post("runs/", {"model": model, "corpus": corpus["id"], "options": {"keys_per_layer": 2}})
while run["state"] in ("queued", "running"):
    time.sleep(1)
    run = call("GET", f"jobs/{run['id']}/").json()
if run["state"] != "done":
    sys.exit(f"The run is {run['state']}. {run['error']}")

# Make a model rater, and a study for it alone.
rater = post("people/", {"username": f"last-token-{run['id']}"})
token = post("tokens/", {"name": "Example", "user": rater["id"]})["token"]
settings = {"members": [rater["id"]], "open_to_all": False, "practice": False}
study = post("studies/", {"run": run["id"], **settings})

# Label, with the rater's own token. An empty list of patterns says "no pattern".
while task := post(f"labelling/studies/{study['id']}/claim/", token=token)["assignment"]:
    answer = {"revision": task["revision"], "patterns": find_patterns(task["rows"])}
    post(f"labelling/assignments/{task['id']}/submit/", answer, token=token)

# Read the export.
export = call("GET", f"studies/{study['id']}/export/", params={"format": "parquet"})
labels = pandas.read_parquet(io.BytesIO(export.content))
of_keys = labels[labels["model_labelled"] & labels["decoy"].isna()]
print(f"Study {study['id']}: {len(of_keys)} model-labelled prefixes")
print(pandas.crosstab(of_keys["layer"], of_keys["category"], normalize="index"))
