import pytest

from annotate.runs import probes
from annotate.runs.engine import probing
from annotate.runs.engine.sweep import sweep
from annotate.runs.keys import request_coefficients
from annotate.runs.models import Probe, Trigger
from mining.errors import UserError
from tests.support import factories

ASKED = {"layer": 0, "index": 1, "text": "The ship"}


@pytest.fixture
def bare_run(db):
    run = factories.run(layers=1, keys=1)
    Trigger.objects.update(coefficients=None)
    return run


def test_someone_who_waits_goes_before_background_work(bare_run):
    assert request_coefficients(bare_run.keys.all()) == 3
    assert request_coefficients(bare_run.keys.all()) == Probe.objects.count() == 3
    asked = probes.ask(bare_run, "key_on_text", ASKED)
    assert probing.claim("a") == asked
    assert probing.claim("b").key


def test_a_claim_whose_answer_was_lost_is_taken_up_again(bare_run):
    asked = probes.ask(bare_run, "key_on_text", ASKED)
    assert (probing.claim("a"), probing.claim("b"), probing.claim("a")) == (asked, None, asked)


def test_a_probe_whose_worker_died_ends(bare_run):
    asked = probes.ask(bare_run, "key_on_text", ASKED)
    probing.claim("gone")
    sweep()
    assert probes.wait(asked, 0).error == "The worker stopped before it answered."


def test_an_imported_run_cannot_lead_a_worker_outside_the_allowed_paths(bare_run, model_folder):
    bare_run.imported, bare_run.model = True, str(model_folder().parent.parent)
    bare_run.save()
    with pytest.raises(UserError, match="outside the folders"):
        probes.ask(bare_run, "key_on_text", ASKED)
    request_coefficients(bare_run.keys.all())
    assert not Probe.objects.exists()

    bare_run.model = "./model"
    assert probes.ask(bare_run, "key_on_text", ASKED).model.endswith("/allowed/model")


@pytest.mark.parametrize("text", ["a\0b", "\ud800", float("nan"), "x" * 2**21], ids=range(4))
def test_arguments_that_cannot_be_stored_are_refused(bare_run, text):
    with pytest.raises(UserError):
        probes.ask(bare_run, "key_on_text", {"text": text})


def test_only_the_asker_reads_a_probe(api, researcher, admin, bare_run, monkeypatch):
    monkeypatch.setattr("annotate.runs.api.probes._WAIT_SECONDS", 0)
    body = {"name": "key_on_text", "arguments": ASKED}
    asked = api(researcher).post(f"/api/v1/jobs/{bare_run.pk}/probes/", body)
    assert (asked.status_code, asked.json()["no_worker"]) == (202, True)
    Probe.objects.update(state="done", answer='{"token": "\\u0000"}')
    route = f"/api/v1/probes/{asked.json()['id']}/"
    assert api(researcher).get(route).json()["answer"] == {"token": "\0"}
    assert api(admin).get(route).status_code == 404
