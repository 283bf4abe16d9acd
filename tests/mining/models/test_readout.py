import gc
import weakref

import pytest
import torch
from torch.testing import assert_close

from mining.analyses.states import layer_states
from mining.errors import UserError
from mining.models.loading import load_model, unload_model
from mining.models.norms import Norm
from mining.models.readout import readout_for
from mining.models.spec import ModelSpec
from tests.mining.analyses.plain import NAMES, Plain
from tests.support.tiny import FAMILIES, tiny_model

IDS = [40, 41, 300, 17, 262]


def load(folder, family, dtype="float32", **config):
    return load_model(ModelSpec(str(tiny_model(folder, family, **config)), dtype=dtype))


@pytest.mark.parametrize(
    ("family", "config"),
    [
        *[(family, {}) for family in FAMILIES],
        ("opt", {"word_embed_proj_dim": 16}),
        ("granite", {"logits_scaling": 4.0}),
        ("gemma2", {"final_logit_softcapping": 1.5}),
    ],
)
def test_the_last_layer_gives_the_models_own_logits_and_attributions_sum_to_them(
    tmp_path, family, config
):
    model = load(tmp_path, family, **config)
    readout = readout_for(model)
    prefixes, read = [IDS, IDS[:2], IDS[1:] * 3, IDS], []
    for places, (*_, state) in layer_states(model, prefixes):
        read += places
        for place, logits in zip(places, readout.residual(state.output), strict=True):
            ids = torch.tensor([model.start + prefixes[place]], device=model.device)
            assert_close(
                logits.cpu(), model.model(input_ids=ids).logits[0, -1].cpu(), atol=1e-4, rtol=1e-4
            )
    assert sorted(read) == [0, 1, 2, 3]

    direction = readout.attribution_direction(7, state.output[0])
    logits, bias = readout.residual(state.output[0], capped=False), readout.bias_logits()
    shares = state.residual[0] @ direction + state.write[0] @ direction + bias[7] - bias.mean()
    assert_close(shares.cpu(), (logits[7] - logits.mean()).cpu(), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("family", NAMES)
@pytest.mark.parametrize("how", ["normed", "raw"])
def test_values_read_as_by_hand(tmp_path, family, how):
    readout, plain = readout_for(load(tmp_path, family)), Plain(tmp_path)
    found = readout.direction(readout.values(1), how).cpu()
    assert_close(found, plain.read(plain.values(1), how), atol=1e-4, rtol=1e-4)
    assert_close(readout.values(1, [5, 2]).cpu(), plain.values(1)[[5, 2]])


def test_a_model_that_norms_the_sum_is_refused(tmp_path):
    model = load(tmp_path, "opt", do_layer_norm_before=False, word_embed_proj_dim=16)
    with pytest.raises(UserError, match="not simply added to the residual"):
        readout_for(model)


def test_a_model_whose_logits_come_another_way_is_refused(tmp_path):
    model = load(tmp_path, "gpt2")

    def bend(_module, _inputs, output):
        output.logits = output.logits.roll(1, -1)

    model.model.register_forward_hook(bend)
    with pytest.raises(UserError, match="does not give its own prediction"):
        readout_for(model)


@pytest.mark.parametrize("family", ["gpt2", "gemma2"])
def test_low_precision_is_not_mistaken_for_a_broken_decomposition(tmp_path, family):
    readout = readout_for(load(tmp_path, family, dtype="bfloat16"))
    assert readout.direction(readout.values(0)).dtype == torch.float32


def test_a_norm_of_odd_width_is_measured_exactly():
    module = torch.nn.LayerNorm(7, eps=0.1).requires_grad_(False)
    module.weight.copy_(torch.linspace(-1, 2, 7))
    module.bias.fill_(0.3)
    norm = Norm(module, 7, torch.device("cpu"))
    x = torch.linspace(0, 3, 7) ** 2
    assert_close(norm.gain, module.weight)
    assert_close(norm.scale(x)[0], (x.var(correction=0) + 0.1).rsqrt())


def test_something_else_in_the_norms_place_is_refused():
    with pytest.raises(UserError, match="neither a layer norm nor an RMS norm"):
        Norm(torch.nn.Tanh(), 8, torch.device("cpu"))


def test_the_readout_does_not_keep_its_model_alive(tmp_path):
    readout = weakref.ref(readout_for(load(tmp_path, "gpt2")))
    unload_model()
    gc.collect()
    assert readout() is None
