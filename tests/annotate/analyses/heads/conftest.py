"""Real results of a tiny model, imported as jobs, and a worker that answers at once."""

import copy
import json
from functools import cache

import pytest

from annotate.runs import probes
from annotate.runs.engine.worker import Labourer
from annotate.runs.models import Queue
from annotate.runs.results import import_analysis
from mining.models.preflight import check_model
from mining.models.spec import ModelSpec
from tests.support.steps import run_steps
from tests.support.tiny import tiny_model, tiny_sentences
from tests.support.treebank import random_parses, write_treebank

MARKUP = "<img src=x onerror=alert(1)>"
_FACTS = {
    "capital": [("France", "Paris"), ("the north", "city"), ("the old king", "ship")],
    f"=1+1{MARKUP}": [(f"={MARKUP}", "river"), ("war", f"song{MARKUP}")],
}


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("heads")
    tiny_model(made / "tiny", n_layer=3)
    odd = [("The", "DET", 2, "obj"), (MARKUP, "constructor", 0, f"={MARKUP}")]
    write_treebank(made / "trees.conllu", [*random_parses(12), odd])
    (made / "plain.txt").write_text("\n\n".join(tiny_sentences(12)), encoding="utf-8")
    facts = [
        {"relation": name, "subject": subject, "answer": answer, "template": "The {} is in"}
        for name, pairs in _FACTS.items()
        for subject, answer in pairs
    ]
    (made / "facts.json").write_text(json.dumps(facts), encoding="utf-8")
    return made


@pytest.fixture(scope="session")
def results(folder):
    """`results(name)` is a fresh copy of `attention`, `unparsed` or `recall`."""
    runs = {
        "attention": ("attention", "trees.conllu", {"exemplars": 13}),
        "unparsed": ("attention", "plain.txt", {}),
        "recall": ("recall", "facts.json", {"top_rank": 0, "threshold": 2.0}),
    }

    @cache
    def result(name):
        kind, file, options = runs[name]
        revision = check_model(ModelSpec(str(folder / "tiny"))).spec.revision
        return run_steps(kind, folder / "tiny", [folder / file], **options) | {"revision": revision}

    return lambda name: copy.deepcopy(result(name))


@pytest.fixture
def imported(db, settings, folder, tmp_path):
    """`imported(result, **fields)` is a finished job. The fields replace the result's own."""
    settings.KEYLORE_ALLOWED_PATHS = [folder]

    def job(result, **fields):
        (tmp_path / "result.json").write_text(json.dumps(result | fields), encoding="utf-8")
        return import_analysis(tmp_path / "result.json")

    return job


@pytest.fixture
def probe_worker(monkeypatch):
    labourer = Labourer(Queue.PROBES, "cpu")
    monkeypatch.setattr(probes, "wake_workers", lambda queue: labourer.drain())
