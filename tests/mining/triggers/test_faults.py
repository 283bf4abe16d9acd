from dataclasses import replace

import pytest
import torch

from mining.errors import UserError
from mining.models import loading
from mining.models.hooks import hooked, on_input
from mining.models.spec import ModelSpec
from mining.triggers.job import Mining
from mining.triggers.topk import TopK
from tests.mining.triggers.plain import DEVICE, Plain
from tests.mining.triggers.runs import mine, request_for
from tests.support.tiny import tiny_model, tiny_sentences, tiny_tokenizer

TEXTS = tiny_sentences(30)


@pytest.mark.parametrize(
    ("dtype", "poison"), [("float32", torch.nan), ("bfloat16", torch.nan), ("float16", 1e6)]
)
def test_a_nan_never_ranks_and_the_dtype_is_named(tmp_path, dtype, poison):
    """One token, late in one sentence, is enough."""

    def edit(model):
        model.transformer.wte.weight[tiny_tokenizer().encode("~")[0], 0] = poison

    model = tiny_model(tmp_path / "model", edit=edit)
    assert mine(tmp_path, model, TEXTS, dtype=dtype).header["dtype"] == dtype
    with pytest.raises(UserError, match=f"NaN or infinite numbers in {dtype}"):
        mine(tmp_path, model, [*TEXTS, "The ship sailed ~"], dtype=dtype)


def short_of_memory(folder, positions, refused):
    """The last layer fails, after the first has shown its scores."""

    def allocate(x):
        if x.shape[:-1].numel() > positions:
            refused.append(x.shape[:-1].numel())
            raise torch.OutOfMemoryError("CUDA out of memory.")

    loaded = loading.load_model(ModelSpec(str(folder), device=DEVICE))
    return hooked([on_input(loaded.blocks[-1].up, allocate)])


@pytest.mark.parametrize("family", ["gpt2", "bloom"])
def test_out_of_memory_shrinks_the_batch_and_goes_on(tmp_path, family):
    model, refused = tiny_model(tmp_path / "model", family), []
    with short_of_memory(model, 60, refused):
        store = mine(tmp_path, model, TEXTS)
    assert 1 < len(refused) < 6
    Plain(model).check(store, TEXTS)
    shares = [key.active_share for key in mine(tmp_path, model, TEXTS).summaries()]
    assert [key.active_share for key in store.summaries()] == shares


def test_out_of_memory_on_one_sentence_is_explained(tmp_path):
    model = tiny_model(tmp_path / "model")
    with short_of_memory(model, 40, []), pytest.raises(UserError, match="memory on one sentence"):
        mine(tmp_path, model, [*TEXTS, " ".join(TEXTS[:7])])


@pytest.mark.parametrize("room", [200, 10])
def test_out_of_memory_in_the_top_k_shrinks_the_batch_too(tmp_path, monkeypatch, room):
    model, add = tiny_model(tmp_path / "model"), TopK.add
    loaded = loading.load_model(ModelSpec(str(model), device=DEVICE))

    def add_until_full(top, nominations):
        add(top, nominations)
        if top._size > len(TEXTS) * top._rows // 2 and (loaded.batch_limit or 640) > room:
            raise torch.OutOfMemoryError("CUDA out of memory.")

    monkeypatch.setattr(TopK, "add", add_until_full)
    if room == 10:
        with pytest.raises(UserError, match="too little memory left"):
            mine(tmp_path, model, TEXTS, batch=640)
    else:
        store = mine(tmp_path, model, TEXTS, batch=640)
        assert loaded.batch_limit == 160
        Plain(model).check(store, TEXTS)


def test_a_model_too_large_for_float32_keeps_its_low_precision_and_says_so(
    tmp_path, model, monkeypatch
):
    real = loading.AutoModelForCausalLM.from_pretrained

    def load(name, dtype, **others):
        if dtype == torch.float32:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return real(name, dtype=dtype, **others)

    monkeypatch.setattr(loading.AutoModelForCausalLM, "from_pretrained", load)
    store = mine(tmp_path, model, TEXTS, dtype="bfloat16")

    assert store.header["scored_in"] == "bfloat16"
    assert "does not fit in float32" in store.header["notes"][-1]
    assert all(t.coefficient == t.coefficients[-1] for key in store.keys() for t in key.triggers)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keys": "2:0"}, "layers are 0 to 1"),
        ({"keys": "1:48"}, "keys are 0 to 47"),
        ({"keys": "L1N3"}, "“L1N3” is not a key"),
        ({"keys_per_layer": "0"}, "a whole number from 1"),
        ({"keys_per_layer": "many"}, "not “many”"),
    ],
)
def test_keys_that_cannot_be_mined_are_named(tmp_path, model, options, message):
    with pytest.raises(UserError, match=message):
        mine(tmp_path, model, TEXTS, **options)


def test_a_tokenizer_of_another_model_is_refused(tmp_path):
    with pytest.raises(UserError, match="tokens that the model lacks"):
        mine(tmp_path, tiny_model(tmp_path / "model", vocab_size=100), TEXTS)


def test_a_shard_is_never_counted_twice_or_left_out(tmp_path, model, monkeypatch):
    monkeypatch.setenv("KEYLORE_SHARD_TOKENS", "100")
    work, part = Mining(request_for(tmp_path, model, TEXTS)), tmp_path / "part"
    shards = list(work.plan(tmp_path, print))
    for shard in (shards[0], shards[-1]):
        work.run(shard.path, part, None, print)
        with pytest.raises(ValueError, match="counted twice"):
            work.merge([part, part], tmp_path / "merged")
        with pytest.raises(ValueError, match="lacks some of the shards"):
            work.finish(part, lambda n: shards[n].path, tmp_path / "store", print)


def test_weights_that_change_during_a_run_are_refused(tmp_path):
    folder = tiny_model(tmp_path / "model")
    request = request_for(tmp_path, folder, TEXTS)
    work = Mining(replace(request, model=loading.check_model(request.model).spec))
    (shard,) = work.plan(tmp_path, print)
    tiny_model(folder, seed=1)
    with pytest.raises(UserError, match="have changed since this run began"):
        work.run(shard.path, tmp_path / "part", None, print)
