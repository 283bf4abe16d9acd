import pytest
import torch

from mining.models.loading import resolve_device
from mining.triggers import maxima
from tests.mining.triggers.plain import DEVICE


@pytest.mark.parametrize("private", [True, False])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
@pytest.mark.parametrize("columns", [5, 1031, 1036, 3072])
def test_a_sentences_maximum_is_its_earliest_on_a_tie(monkeypatch, columns, dtype, private):
    if not private:
        monkeypatch.setattr(maxima, "_by_bags", None)
        monkeypatch.setattr(maxima, "_has_bags", maxima._has_bags.__wrapped__)
    seeded = torch.Generator().manual_seed(0)
    scores = torch.randint(-4, 1, (12, columns), generator=seeded).to(dtype)
    sentences = [[1, 2, 3, 4], [1, 2, 5], [1], [6, 7, 8, 9, 10, 11]]
    positions = torch.tensor([position for each in sentences for position in each])
    depths = torch.tensor([-1, 0, 1, 2, 3, 2, 0, 1, 2, 3, 4, 5])
    given = scores, positions, torch.tensor([0, 4, 7, 8, 14]), depths

    found = maxima.maxima(*(each.to(resolve_device(DEVICE)) for each in given))

    best, depth = (each.T.tolist() for each in found)
    for column, values in enumerate(scores.T.tolist()):
        wanted = [max(each, key=values.__getitem__) for each in sentences]
        assert depth[column] == [each.index(at) for each, at in zip(sentences, wanted, strict=True)]
        assert best[column] == [values[position] for position in wanted]
