import json

import pytest
from django.core.files.base import ContentFile

from annotate.runs.corpora import add_corpus
from annotate.runs.engine import celery, execute
from annotate.runs.engine.worker import Labourer
from annotate.runs.queueing import queue_job
from mining.models.spec import ModelSpec
from tests.annotate.runs.toy import Toy


@pytest.fixture
def allowed(settings, tmp_path):
    folder = tmp_path / "allowed"
    folder.mkdir()
    settings.KEYLORE_ALLOWED_PATHS = [folder]
    return folder


@pytest.fixture
def model_folder(allowed):
    """`model_folder(name, **config)` passes the checks at queueing, but has no real weights."""

    def make(name="model", weights="model.safetensors", **config):
        folder = allowed / name
        folder.mkdir()
        usual = {"model_type": "gpt2", "n_layer": 3, "n_embd": 8}
        (folder / "config.json").write_text(json.dumps(usual | config), encoding="utf-8")
        (folder / weights).write_bytes(b"weights")
        return folder

    return make


@pytest.fixture
def model(model_folder):
    return ModelSpec(str(model_folder()))


@pytest.fixture
def corpus(db):
    return add_corpus(uploads=[ContentFile(b"The ship sailed. The king wrote.", "tales.txt")])


@pytest.fixture
def toy(monkeypatch):
    """Every kind of job is done by this, which needs no torch."""
    toy = Toy()
    monkeypatch.setattr(execute, "work_for", toy.for_request)
    monkeypatch.setattr("annotate.runs.engine.worker._step_aside", toy.pauses.append)
    return toy


@pytest.fixture
def queue(toy, model, corpus):
    return lambda kind="mine", **given: queue_job(
        kind, **({"model": model, "corpus": corpus} | given)
    )


@pytest.fixture
def worker(db, toy):
    labourer = Labourer(device="cpu")
    labourer.beat()
    return labourer


@pytest.fixture
def nudges(monkeypatch):
    sent = []
    monkeypatch.setattr(celery, "nudge", lambda queue, times: sent.extend([queue.value] * times))
    return sent
