"""The comparisons of the three analyses with their plain versions, on real weights.

GPT-2 runs attention and then the feed-forward block, Pythia runs them in parallel, and SmolLM2's
block is gated. They share a file so that each model is loaded once.
"""

import pytest

from mining.analyses.composition import Composition
from mining.models.loading import load_model
from mining.models.spec import ModelSpec
from tests.mining.analyses import test_ablation, test_composition, test_values
from tests.mining.analyses.plain import Plain
from tests.support.steps import analyse, mine, request_for

pytestmark = pytest.mark.weights
MODELS = ["openai-community/gpt2", "EleutherAI/pythia-70m", "HuggingFaceTB/SmolLM2-135M"]
SENTENCES = ["The ship sailed north in the winter of 1914.", "She wrote the song after the war."]


@pytest.fixture(scope="module", params=MODELS)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def plain(name):
    return Plain(name)


def test_ablation_equals_the_plain_one(tmp_path, name, plain):
    store = mine(tmp_path, name, SENTENCES, keys="1:5,3:40")
    result = analyse("ablation", tmp_path, name, triggers=store)
    test_ablation.assert_same(result, test_ablation.slow_changes(plain, store))


def test_values_equals_the_plain_one(tmp_path, name, plain):
    store = mine(tmp_path, name, SENTENCES, keys="1:5,1:6,1:7,1:8,5:40,5:41,5:42,5:43")
    result = analyse("values", tmp_path, name, triggers=store)
    test_values.assert_same(result, test_values.slow_values(plain, store))


def test_composition_equals_the_plain_one(tmp_path, name, plain):
    """One shard of 128, because reading every value of a real model takes a minute."""
    work = Composition(request_for("composition", tmp_path, name))
    prefixes, model = (
        test_composition.sample(tmp_path, name, SENTENCES),
        load_model(ModelSpec(name)),
    )
    piece = work.measure(model, {"prefixes": prefixes, "share": [0, 128]}, lambda _: None)
    slow = test_composition.slow_rows(plain, prefixes, keys=model.blocks[0].keys // 128)
    test_composition.assert_same(work.summarise({}, {}, [piece]), slow)
