import pytest
import torch

from mining.forward import kernels
from mining.models.loading import load_model
from mining.models.spec import ModelSpec
from mining.triggers.maxima import maxima
from tests.mining.triggers.plain import Plain
from tests.mining.triggers.runs import mine
from tests.support.tiny import tiny_model, tiny_sentences


def on_cpu(folder):
    return load_model(ModelSpec(str(folder), device="cpu"))


def replaced(model):
    return [module for module in model.base.modules() if "forward" in vars(module)]


@pytest.mark.skipif(not torch.backends.mkl.is_available(), reason="this torch has no MKL")
@pytest.mark.parametrize(("family", "count"), [("gpt2", 10), ("llama", 14)])
def test_each_kernel_gives_its_modules_numbers_at_any_batch_size(tmp_path, family, count):
    model, seeded = on_cpu(tiny_model(tmp_path, family)), torch.Generator().manual_seed(0)
    with kernels.fast_kernels(model):
        assert len(replaced(model)) == count
        for module in replaced(model):
            width = getattr(module, "in_features", getattr(module, "nx", 3072))
            for shape in [(1, 1), (1, 2), (1, 17), (3, 50), (1, 640), (1, 1501)]:
                x = 4 * torch.randn(*shape, width, generator=seeded)
                wanted = type(module).forward(module, x)
                torch.testing.assert_close(module(x), wanted, rtol=1e-5, atol=2e-5)
    assert not replaced(model)


def test_kernels_that_differ_from_a_plain_pass_are_not_used(tmp_path, monkeypatch):
    monkeypatch.setattr(kernels, "_gelu", torch.relu)
    model, texts = tiny_model(tmp_path / "model"), tiny_sentences(12)
    Plain(model).check(mine(tmp_path, model, texts), texts)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
@pytest.mark.parametrize("columns", [5, 1031, 1036, 3072])
def test_a_sentences_maximum_is_its_earliest_on_a_tie(columns, dtype):
    seeded = torch.Generator().manual_seed(0)
    scores = torch.randint(-4, 1, (12, columns), generator=seeded).to(dtype)
    sentences = [[1, 2, 3, 4], [1, 2, 5], [1], [6, 7, 8, 9, 10, 11]]
    positions = torch.tensor([position for each in sentences for position in each])

    best, where = maxima(scores, positions, torch.tensor([0, 4, 7, 8, 14]))

    for column, values in enumerate(scores.T.tolist()):
        wanted = [max(each, key=values.__getitem__) for each in sentences]
        assert where[:, column].tolist() == wanted
        assert best[:, column].tolist() == [values[position] for position in wanted]
