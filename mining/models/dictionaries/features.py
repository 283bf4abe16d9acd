"""A dictionary's features as units: a coefficient is an activation, and a value a decoder row."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import rms_norm

from mining.errors import UserError
from mining.models.blocks import Block, Hooks, See
from mining.models.dictionaries.description import Dictionary, array_name
from mining.models.dictionaries.encoder import Encoder
from mining.models.dictionaries.locating import damaged, open_dictionary, refusing, wrong_width
from mining.models.dictionaries.sites import Tap, find_tap
from mining.models.hooks import Site
from mining.models.spec import DictionarySpec, ModelSpec

_MOST_COPIED_BYTES = 2**31


@dataclass(frozen=True)
class Features:
    spec: DictionarySpec
    encoder: Encoder
    source: Tap
    target: Tap
    """What it reconstructs. An autoencoder's is its source."""

    @property
    def count(self) -> int:
        return self.encoder.count

    @property
    def input_width(self) -> int:
        return self.source.width

    @property
    def device(self) -> torch.device:
        return self.encoder.device

    @property
    def end(self) -> Site:
        return self.target.site

    @property
    def before_block_norm(self) -> bool:
        return self.target.before_block_norm

    def watch(self, indexes: Tensor, see: See) -> Hooks:
        encode = self.encoder.for_features(indexes)

        def show(passing: Tensor) -> None:
            for piece in encode(self.source.read(passing)):
                see(piece)

        yield self.source.site.hook(show)

    def watch_input(self, see: See) -> Hooks:
        """Less the decoder's bias, which is near an autoencoder's mean input. Or else the mean
        would decide the sign of a random direction, and half of them would never be active."""
        bias = self.encoder.tensors["decoder_bias"].to(self.device, torch.float32)

        def show(passing: Tensor) -> None:
            u = self.encoder.normalised(self.source.read(passing))[0]
            see(rms_norm(u - bias if self.source is self.target else u, u.shape[-1:]))

        yield self.source.site.hook(show)

    def watch_spread(self, see: See) -> Hooks:
        """Show what values are multiplied by, where inputs are normalised: [positions, 1]."""
        yield self.source.site.hook(lambda passing: see(self._spread(self.source.read(passing))))

    def _spread(self, x: Tensor) -> Tensor:
        if self.source is not self.target:
            return torch.ones_like(x[:, :1])
        return self.encoder.normalised(x)[1] * self.encoder.about.input_scale

    def scale(self, index: int, factors: Tensor) -> Hooks:
        """The model keeps all else that it computed, the dictionary's error included."""
        if self.target.before_gain:
            raise UserError("This dictionary lies inside a norm, so a feature cannot be scaled.")
        chosen = torch.tensor([index])
        encode = self.encoder.for_features(chosen)
        value = self._rows(chosen)
        added: list[Tensor] = []

        def note(passing: Tensor) -> None:
            x = self.source.read(passing)
            added.append(next(encode(x)) * (factors.to(x)[:, None] - 1) * self._spread(x) * value)

        yield self.source.site.hook(note)
        yield self.target.site.hook(lambda passing: passing + added.pop().to(passing))

    def values(self, indexes: Tensor) -> Tensor:
        if self.target.to_residual is None:
            raise UserError(
                f"The dictionary of layer {self.spec.layer} reconstructs "
                f"{self.encoder.about.site}, which is not known to be added to the residual. So "
                "its values cannot be read as predictions. Mining and ablation still work."
            )
        return self._rows(indexes) * self.target.to_residual

    def _rows(self, indexes: Tensor) -> Tensor:
        rows = self.encoder.decoder_rows(indexes).to(self.device)
        return rows / self.encoder.about.input_scale if self.source is self.target else rows

    def stated(self) -> dict[str, Any]:
        """As a run's header has it."""
        about, tensors = self.encoder.about, self.encoder.tensors
        is_plain = about.activation == "jumprelu" and "threshold" not in tensors
        return {
            **vars(self.spec),
            "format": about.format,
            "site": about.site,
            "transcoder": self.source is not self.target,
            "activation": "relu" if is_plain else about.activation,
            "features": self.count,
            "notes": list(about.notes),
        }


def load_features(spec: ModelSpec, base: nn.Module, blocks: Sequence[Block]) -> dict[int, Features]:
    """By layer. `spec` is pinned."""
    features, room = {}, _MOST_COPIED_BYTES
    for pinned in spec.dictionaries:
        about, path = open_dictionary(pinned)
        with refusing(pinned.name):
            if about.layer >= len(blocks):
                raise UserError(f"the model has no layer {about.layer}.")
            block, tensors = blocks[about.layer], _tensors(about, path)
            source = target = find_tap(base, block, about.reads, about.centred)
            if about.writes != about.reads:
                target = find_tap(base, block, about.writes, about.centred)
            for tap, role in ((source, "encoder"), (target, "decoder")):
                if tap.width != tensors[role].shape[1]:
                    raise wrong_width(about, tensors[role].shape[1], tap.width)
        dtype, device = getattr(torch, spec.dtype), next(block.layer.parameters()).device
        room -= tensors["encoder"].numel() * dtype.itemsize
        encoder = Encoder(about, tensors, device, dtype, may_copy=room >= 0)
        features[about.layer] = Features(pinned, encoder, source, target)
    return features


def _tensors(about: Dictionary, path: Path) -> dict[str, Tensor]:
    """By role. Those of a safetensors file stay in it until they are read."""
    from safetensors.torch import load_file

    with damaged(path):
        if path.suffix == ".npz":
            with np.load(path, allow_pickle=False) as arrays:
                stored = {array_name(name): torch.from_numpy(arrays[name]) for name in arrays}
        else:
            stored = load_file(path)
    about.check_shapes({name: tuple(tensor.shape) for name, tensor in stored.items()})
    for name, tensor in stored.items():
        if not tensor.is_floating_point() or (tensor.ndim == 1 and tensor.isnan().any()):
            raise UserError(f"its “{name}” does not hold real numbers.")
    tensors = {
        role: stored[name] if name in stored else stored[name[:-1]].T
        for role, name in about.tensors.items()
        if name.removesuffix("ᵀ") in stored
    }
    if (tensors.pop("ones", torch.ones(1)) != 1).any():
        raise UserError("it was fine-tuned with a “scaling_factor”, which Keylore does not know.")
    return tensors
