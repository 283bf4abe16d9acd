"""Every job and probe gives on an accelerator, and split over two, what it gives on the CPU."""

import json
from contextlib import nullcontext
from dataclasses import replace
from functools import cache
from pkgutil import resolve_name

import pytest

from mining.catalog import ANALYSES
from mining.models.loading import load_model
from mining.models.spec import ModelSpec
from mining.probes import PROBES
from mining.triggers.store import TriggerStore
from mining.work import Request
from tests.mining.triggers.plain import Plain
from tests.support import pretend
from tests.support.devices import ACCELERATOR, lacking_on_mps, two_devices
from tests.support.nested import differences
from tests.support.steps import analyse, mine, run_backwards
from tests.support.tiny import tiny_model, tiny_sentences

TEXTS = tiny_sentences(12)
TEXT = "The old king sailed north"
FACT = {"subject": "France", "answer": "Paris", "template": "The capital of {} is"}
KEY = {"layer": 1, "index": 7}
OPTIONS = {
    "ablation": {"max_keys": 2, "max_triggers": 5},
    "composition": {"prefixes": 2},
    "attention": {"exemplars": 1},
}
ARGUMENTS = {
    "key_on_text": {**KEY, "text": TEXT},
    "value_tokens": KEY,
    "token_coefficients": {**KEY, "sequences": [[5, 6, 7], [5, 9]]},
    "prompt_layers": {"text": TEXT},
    "scale_key": {**KEY, "text": TEXT},
    "attention_head": {"text": TEXT, "layer": 1, "head": 2},
    "attention_grid": {"text": TEXT},
    "fact_waterfall": FACT,
}


class Lab:
    """One model on one arrangement of devices."""

    def __init__(self, folder, spec):
        self.folder, self.spec = folder, spec
        self.store = cache(lambda: mine(folder, spec, TEXTS, keys_per_layer="3"))

    def analysis(self, kind):
        if kind == "recall":
            facts = self.folder / "facts.jsonl"
            facts.write_text(json.dumps(FACT), encoding="utf-8")
            request = Request(kind, self.spec, {"top_rank": 0, "threshold": 2.0}, (str(facts),))
            return json.loads(run_backwards(request, self.folder / "recall.json").read_bytes())
        triggers = str(self.store()) if ANALYSES[kind].reuses_triggers else None
        return analyse(kind, self.folder, self.spec, TEXTS, triggers, **OPTIONS.get(kind, {}))

    def probe(self, name):
        return resolve_name(PROBES[name])(load_model(self.spec), **ARGUMENTS[name])


@pytest.fixture(scope="module", params=["gpt2 whole", "gemma2 split", "gpt_neox split"])
def labs(request, tmp_path_factory):
    """The CPU's results, and a lab on the device. Between them the models have a tied and an
    untied head, a norm after each block, biases and rotary positions."""
    family, placing = request.param.split()
    folder = tmp_path_factory.mktemp(family)
    model = str(tiny_model(folder / "model", family))
    host = Lab(folder, ModelSpec(model, device="cpu"))
    expected = {kind: host.analysis(kind) for kind in ANALYSES}
    expected |= {name: host.probe(name) for name in PROBES}
    split = placing == "split"
    spec = ModelSpec(model, device=ACCELERATOR, device_map="auto" if split else None)
    with two_devices() if split else nullcontext():
        devices = {weight.device for weight in load_model(spec).model.parameters()}
        assert len(devices) == 1 + split
        assert "cpu" not in {device.type for device in devices}
        yield expected, Lab(folder, spec)


def assert_same(found, expected):
    assert differences(found, expected, rel=1e-3, abs=2e-3) == {}


@pytest.fixture(autouse=True)
def only_what_apples_gpus_have():
    with pretend.watching() as traffic:
        yield
    assert not lacking_on_mps(traffic)


def test_mining(labs):
    _, lab = labs
    Plain(lab.spec.name).check(TriggerStore(lab.store()), TEXTS)


def test_mining_all_keys_in_low_precision(labs, tmp_path):
    """Rescoring makes its triggers those of float32."""
    _, lab = labs
    store = mine(tmp_path, replace(lab.spec, dtype="bfloat16"), TEXTS[:2], keys_per_layer="all")
    plain = Plain(lab.spec.name)
    for key in TriggerStore(store).keys():
        exact = [plain.at_last(tuple(t.token_ids))[key.layer][key.index] for t in key.triggers]
        assert [t.coefficient for t in key.triggers] == pytest.approx(exact, abs=1e-3)


@pytest.mark.parametrize("kind", ANALYSES)
def test_an_analysis(labs, kind):
    expected, lab = labs
    assert_same(lab.analysis(kind), expected[kind])


@pytest.mark.parametrize("name", PROBES)
def test_a_probe(labs, name):
    expected, lab = labs
    assert_same(lab.probe(name), expected[name])
