import gc
import weakref

import pytest
import torch
from transformers import AutoModelForCausalLM

from mining.errors import UserError
from mining.models.blocks import Block
from mining.models.discovery import find_blocks, is_positionwise, layer_runs, writes_residual
from mining.models.loading import load_model
from mining.models.spec import ModelSpec
from tests.support.tiny import tiny_model


def loaded(folder, family, **settings):
    return load_model(ModelSpec(str(tiny_model(folder, family, **settings))))


def test_an_attention_projection_writes_the_residual_but_mixes_positions(tmp_path):
    """In a parallel layer nothing else reads attention's write, so only one check can tell."""
    model = loaded(tmp_path, "gpt_neox")
    run, block = layer_runs(model.base, "tiny")[0], model.blocks[0]
    attention = Block(run.layer, run.layer.attention.query_key_value, run.layer.attention.dense)

    assert block.down is run.layer.mlp.dense_4h_to_h
    assert (writes_residual(run, block), is_positionwise(run, block)) == (True, True)
    assert (writes_residual(run, attention), is_positionwise(run, attention)) == (True, False)


def test_of_gpt2s_two_c_proj_attentions_fails_both_checks(tmp_path):
    model = loaded(tmp_path, "gpt2", n_inner=32)
    run = layer_runs(model.base, "tiny")[1]
    attention = Block(run.layer, run.layer.attn.c_attn, run.layer.attn.c_proj)

    assert model.blocks[1].down is run.layer.mlp.c_proj
    assert (writes_residual(run, attention), is_positionwise(run, attention)) == (False, False)


def test_a_block_whose_output_is_bent_on_the_way_is_refused(tmp_path):
    model = AutoModelForCausalLM.from_pretrained(tiny_model(tmp_path)).eval()
    model.transformer.h[1].mlp.dropout = torch.nn.Tanh()
    with pytest.raises(UserError, match="layer 1 has no feed-forward block"):
        find_blocks(model.transformer, "bent")


def test_a_model_that_sees_later_tokens_is_refused_whatever_it_is_called(tmp_path):
    model = AutoModelForCausalLM.from_pretrained(tiny_model(tmp_path)).eval()
    model.transformer.drop.register_forward_hook(lambda _, __, x: x + x.mean(1, keepdim=True))
    with pytest.raises(UserError, match="not a causal model"):
        find_blocks(model.transformer, "leaky")


def test_one_model_is_freed_before_the_next_is_loaded(tmp_path, monkeypatch):
    first = weakref.ref(loaded(tmp_path / "first", "gpt2").blocks[0].down)
    second, real, alive = tiny_model(tmp_path / "second"), AutoModelForCausalLM.from_pretrained, []

    def load(*args, **kwargs):
        alive.append(first() is not None)
        return real(*args, **kwargs)

    monkeypatch.setattr(AutoModelForCausalLM, "from_pretrained", load)
    gc.collect()
    assert first() is not None
    assert load_model(ModelSpec(str(second))) is load_model(ModelSpec(str(second)))
    assert alive == [False]
