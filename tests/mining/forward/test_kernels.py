import pytest
import torch

from mining.errors import UserError
from mining.forward import kernels
from mining.models import products
from mining.models.blocks import is_projection, rows_of
from mining.models.loading import load_model
from mining.models.spec import ModelSpec
from tests.mining.triggers.plain import Plain
from tests.mining.triggers.runs import mine
from tests.support.tiny import tiny_model, tiny_sentences


def on_cpu(folder):
    return load_model(ModelSpec(str(folder), device="cpu"))


def replaced(model):
    return [module for module in model.base.modules() if "forward" in vars(module)]


@pytest.mark.parametrize("library", ["plain", *products.KEEP_A_COPY])
@pytest.mark.parametrize(
    ("family", "count"), [("gpt2", 10), ("llama", 16), ("gpt_neox", 10), ("opt", 14)]
)
def test_each_kernel_gives_its_modules_numbers_at_any_batch_size(
    tmp_path, monkeypatch, family, count, library
):
    """Between them the families have every activation that joins its projection."""
    monkeypatch.setenv("KEYLORE_CPU_PRODUCTS", library)
    model, seeded = on_cpu(tiny_model(tmp_path, family)), torch.Generator().manual_seed(0)
    activations = kernels._activations(model)
    with kernels.fast_kernels(model):
        assert len(replaced(model)) == count
        for module in filter(is_projection, replaced(model)):
            for shape in [(1, 1), (1, 2), (1, 17), (3, 50), (1, 640), (1, 1501)]:
                x = 4 * torch.randn(*shape, len(rows_of(module)), generator=seeded)
                wanted, found = type(module).forward(module, x), module(x)
                if module in activations:
                    then = activations[module][0]
                    wanted, found = type(then).forward(then, wanted), then(found)
                torch.testing.assert_close(found, wanted, rtol=1e-5, atol=2e-5)
    assert not replaced(model)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_widened_products_are_exact_ones_rounded_and_need_no_room(tmp_path, monkeypatch, dtype):
    monkeypatch.setenv("KEYLORE_CPU_PRODUCTS", "widened")
    monkeypatch.setattr(kernels, "_MOST_COPIED_BYTES", 0)
    model = load_model(ModelSpec(str(tiny_model(tmp_path)), dtype=dtype, device="cpu"))
    with kernels.fast_kernels(model):
        assert len(replaced(model)) == 10
        down = model.base.h[0].mlp.c_proj
        x = torch.randn(50, 48, generator=torch.Generator().manual_seed(0)).to(model.dtype)
        exact = x.double() @ down.weight.double() + down.bias.double()
        rounding = torch.finfo(model.dtype).eps
        torch.testing.assert_close(down(x), exact.to(model.dtype), rtol=rounding, atol=1e-5)
    assert products.chosen_library(torch.float32) == "plain"


def test_kernels_that_differ_from_a_plain_pass_are_not_used(tmp_path, monkeypatch):
    monkeypatch.setenv("KEYLORE_CPU_PRODUCTS", "plain")
    monkeypatch.setattr(products, "linear", lambda x, weight, bias: x @ weight.T)
    model, texts = tiny_model(tmp_path / "model"), tiny_sentences(12)
    Plain(model).check(mine(tmp_path, model, texts), texts)


@pytest.mark.parametrize(
    ("seconds", "chosen"),
    [
        ({"plain": 1.0, "mkl": 0.9, "onednn": 0.7}, "onednn"),
        ({"plain": 1.0, "mkl": 0.8, "onednn": 0.79}, "mkl"),
        ({"plain": 1.0, "onednn": 1.2}, "plain"),
    ],
)
def test_the_clearly_fastest_library_is_chosen_and_kept(tmp_path, monkeypatch, seconds, chosen):
    monkeypatch.setattr(products, "cached_assets_path", lambda *names: tmp_path)
    monkeypatch.setattr(products, "_seconds", lambda dtype: seconds)
    assert products.chosen_library(torch.float32) == chosen
    reversed_times = {name: 1 / each for name, each in seconds.items()}
    monkeypatch.setattr(products, "_seconds", lambda dtype: reversed_times)
    assert products.chosen_library(torch.float32) == chosen


def test_without_the_private_operators_the_public_product_is_used(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.ops, "mkl", object())
    monkeypatch.setattr(torch.ops, "mkldnn", object())
    monkeypatch.setattr(products, "_seconds", products._seconds.__wrapped__)
    monkeypatch.setenv("KEYLORE_CPU_PRODUCTS", "onednn")
    assert products.chosen_library(torch.float32) == "plain"
    model, texts = tiny_model(tmp_path / "model"), tiny_sentences(12)
    Plain(model).check(mine(tmp_path, model, texts), texts)


def test_an_unknown_library_is_refused(monkeypatch):
    monkeypatch.setenv("KEYLORE_CPU_PRODUCTS", "blas")
    with pytest.raises(UserError, match="one of plain, mkl, onednn, widened, not “blas”"):
        products.chosen_library(torch.float32)
