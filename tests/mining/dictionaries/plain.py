"""What passes a module in a plain pass, and what Keylore makes of it."""

import numpy as np
import torch

from mining.forward.kernels import fast_kernels
from mining.forward.passes import coefficients
from mining.models.loading import load_model
from mining.models.spec import DictionarySpec, ModelSpec
from tests.mining.triggers.plain import DEVICE, Plain

TEXT = "The old king sailed north after the war in 1914 and wrote a song."


class PlainModel(Plain):
    def __init__(self, name):
        super().__init__(name)
        self.name = str(name)

    @torch.no_grad()
    def passing(self, module, side="output", ids=None):
        """[tokens, width], without the start token."""
        seen = []

        def keep(_, args, output):
            found = args[0] if side == "input" else output
            seen.append((found if torch.is_tensor(found) else found[0])[0, 1:].clone())

        with self.model.base_model.get_submodule(module).register_forward_hook(keep):
            self.model.base_model(torch.tensor([[*self.start, *(ids or self.ids(TEXT))]]))
        return seen[0]

    def spec(self, *folders, **settings):
        dictionaries = tuple(DictionarySpec(str(folder)) for folder in folders)
        return ModelSpec(self.name, device=DEVICE, dictionaries=dictionaries, **settings)

    def assert_encodes(self, folder, wanted, layer=1):
        """All features, and then a few alone, must have the `wanted` [tokens, features]."""
        model, wanted = load_model(self.spec(folder)), np.asarray(wanted)
        assert 0 < np.count_nonzero(wanted) < wanted.size
        for indexes in (range(wanted.shape[1]), [int(wanted.max(0).argmax()), 3]):
            with fast_kernels(model):
                (found,) = coefficients(model, [self.ids(TEXT)], [(layer, i) for i in indexes])
            np.testing.assert_allclose(found, wanted[:, indexes], atol=1e-4, rtol=1e-4)
        return model.units[layer]


def jumprelu(x, tensors):
    p = np.asarray(x) @ tensors["W_enc"] + tensors["b_enc"]
    return np.maximum(p, 0) * (p > tensors["threshold"])
