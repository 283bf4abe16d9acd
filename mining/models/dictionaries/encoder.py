"""A dictionary's arithmetic, a block of features at a time, so that memory stays bounded.

Where each feature's activation is its own, only the features that are asked for are computed.
Where they compete, all are, and only each position's winners are kept.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial

import torch
from torch import Tensor
from torch.nn.functional import linear, pad

from mining.models.dictionaries.description import Dictionary
from mining.models.products import LIBRARIES, Product, chosen_library

BLOCK = 8192
"""Features at once. A CPU's batch of them is then small enough for the allocator to reuse."""
_GROUP = 16
Encode = Callable[[Tensor], Iterator[Tensor]]
"""[positions, d] → the chosen features' coefficients, as pieces of [positions, features]."""


class Encoder:
    def __init__(
        self,
        about: Dictionary,
        tensors: Mapping[str, Tensor],
        device: torch.device,
        dtype: torch.dtype,
        may_copy: bool,
    ) -> None:
        """`tensors` are by role, on the host. Unless it `may_copy` them, a CPU reads the encoder
        where it lies in its file."""
        self.about, self.tensors, self.device, self.dtype = about, tensors, device, dtype
        self.count, self.width = tensors["encoder"].shape
        self._may_copy = may_copy
        self._vectors = {
            role: tensor.to(device, torch.float32)
            for role, tensor in tensors.items()
            if tensor.ndim == 1
        }
        if about.rescales:
            norms = [rows.float().norm(dim=1) for rows in tensors["decoder"].split(BLOCK)]
            self._vectors["norms"] = torch.cat(norms).to(device)

    def normalised(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """`u`, `spread` and `mean`, with x = u·spread + mean. [positions, d], and twice [.., 1]."""
        mean = torch.zeros_like(x[:, :1])
        if self.about.normalisation == "layer_norm":
            mean, spread = x.mean(-1, keepdim=True), x.std(-1, keepdim=True)
            return (x - mean) / (spread + 1e-5), spread, mean
        if self.about.normalisation == "constant_norm_rescale":
            spread = x.norm(dim=-1, keepdim=True) / self.width**0.5
            return x / spread.clamp_min(1e-30), spread, mean
        return x * self.about.input_scale, mean + 1 / self.about.input_scale, mean

    def decoder_rows(self, indexes: Tensor) -> Tensor:
        """[features] → [features, d], on the host, before any normalisation is undone."""
        rows = self.tensors["decoder"][indexes.cpu()].float()
        return (
            rows / rows.norm(dim=1, keepdim=True).clamp_min(1e-30) if self.about.rescales else rows
        )

    def for_features(self, indexes: Tensor) -> Encode:
        """`indexes` are distinct, and in rising order."""
        indexes = indexes.to(self.device)
        if self.about.k:
            slots = torch.full((self.count,), -1, device=self.device)
            slots[indexes] = torch.arange(len(indexes), device=self.device)
            blocks = self._blocks
            return lambda x: _spread_out(
                *self._winners(blocks, self._input(x)), slots, len(indexes)
            )
        if len(indexes) == self.count:
            blocks = self._blocks
        else:
            blocks = [self._block(some) for some in indexes.cpu().split(BLOCK)]

        def encode(x: Tensor) -> Iterator[Tensor]:
            u = self._input(x)
            return (self._activated(product(u), vectors) for product, vectors in blocks)

        return encode

    def reconstruct(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """On the host: what it makes of `x` [positions, d], and how many features each one uses."""
        decoded = self.tensors["decoder_bias"].float().repeat(len(x), 1)
        active, first = torch.zeros(len(x)), 0
        for piece in self.for_features(torch.arange(self.count))(x):
            sparse = piece.cpu().float().to_sparse()
            positions, features = sparse.indices()
            used, columns = features.unique(return_inverse=True)
            sizes = torch.bincount(positions, minlength=len(x))
            active += sizes
            if len(used):
                decoded += torch.nn.functional.embedding_bag(
                    columns,
                    self.decoder_rows(used + first),
                    sizes.cumsum(0) - sizes,
                    mode="sum",
                    per_sample_weights=sparse.values(),
                )
            first += piece.shape[1]
        x = x.cpu()
        if self.about.reads == self.about.writes:
            _, spread, mean = self.normalised(x)
            decoded = decoded * spread + mean
        if "skip" in self.tensors:
            decoded += linear(x, self.tensors["skip"].float())
        return decoded, active

    def _input(self, x: Tensor) -> Tensor:
        u = self.normalised(x)[0]
        return (u - self._vectors["decoder_bias"] if self.about.subtracts_bias else u).to(
            self.dtype
        )

    @cached_property
    def _blocks(self) -> list[tuple[Product, dict[str, Tensor]]]:
        # A block holds whole groups, or lies within one.
        size = self.count // self.about.k if self.about.activation == "groupmax" else 1
        step = max(BLOCK // size, 1) * size
        return [
            self._block(slice(start + at, min(start + at + BLOCK, start + step)))
            for start in range(0, self.count, step)
            for at in range(0, step, BLOCK)
        ]

    def _block(self, some: slice | Tensor) -> tuple[Product, dict[str, Tensor]]:
        own = some if isinstance(some, slice) else some.to(self.device)
        vectors = {role: v[own] for role, v in self._vectors.items() if role != "decoder_bias"}
        weight, bias = self.tensors["encoder"][some], vectors["encoder_bias"].to(self.dtype)
        if self.device.type != "cpu":
            return partial(linear, weight=weight.to(self.device, self.dtype), bias=bias), vectors
        if self._may_copy:
            return LIBRARIES[chosen_library(self.dtype)](
                weight.to(self.dtype), bias, "none"
            ), vectors
        return lambda u: linear(u, weight.to(self.dtype), bias), vectors

    def _activated(self, p: Tensor, vectors: dict[str, Tensor]) -> Tensor:
        """`p` [positions, features] is overwritten. A NaN stays one, to be noticed."""
        if self.about.activation == "gated":
            gain = vectors["log_gain"].exp()
            magnitude = torch.addcmul(vectors["gain_bias"], p - vectors["encoder_bias"], gain)
            return magnitude.relu_().mul_(p > 0).to(p.dtype)
        if self.about.activation == "jumprelu" and "threshold" in vectors:
            return p.relu_().mul_(p > vectors["threshold"])
        return p.relu_()

    def _winners(
        self, blocks: list[tuple[Product, dict[str, Tensor]]], u: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Each position's coefficients that are kept, and their features: [positions, k] each."""
        k, first, by_group = self.about.k, 0, self.about.activation == "groupmax"
        best = u.new_empty(len(u), 0)
        features = torch.empty(best.shape, dtype=torch.int64, device=self.device)
        for product, vectors in blocks:
            p = product(u).mul_(vectors["norms"]) if self.about.rescales else product(u)
            if by_group:
                size = min(self.count // k, p.shape[1])
                values, at = p.unflatten(1, (-1, size)).max(dim=2)
                at += torch.arange(0, p.shape[1], size, device=self.device)
            else:
                values, at = _largest(p, k)
            best, features = torch.cat([best, values], 1), torch.cat([features, at + first], 1)
            first += p.shape[1]
            if not by_group and best.shape[1] > k:
                best, at = best.topk(k, sorted=False)
                features = features.gather(1, at)
        if by_group:
            best, at = best.unflatten(1, (k, -1)).max(dim=2)
            features = features.unflatten(1, (k, -1)).gather(2, at[..., None])[..., 0]
        return best if self.about.activation == "signed topk" else best.relu(), features


def _largest(p: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """`p.topk(k)`, several times faster: the k largest lie in the k groups with the largest
    maxima, and a maximum is found with vector instructions."""
    groups = -(-p.shape[1] // _GROUP)
    if groups < 2 * k:
        return p.topk(min(k, p.shape[1]), sorted=False)
    if spare := groups * _GROUP - p.shape[1]:
        p = pad(p, (0, spare), value=-torch.inf)
    chosen = p.unflatten(1, (_GROUP, groups)).amax(dim=1).topk(k, sorted=False).indices
    members = (chosen[:, None] + groups * torch.arange(_GROUP, device=p.device)[:, None]).flatten(1)
    values, at = p.gather(1, members).topk(k, sorted=False)
    return values, members.gather(1, at)


def _spread_out(best: Tensor, features: Tensor, slots: Tensor, count: int) -> Iterator[Tensor]:
    """`slots` [all features] gives each one's place among the `count` that are wanted, or −1."""
    places = slots[features]
    for first in range(0, count, BLOCK):
        size = min(BLOCK, count - first)
        inside = (places >= first) & (places < first + size)
        yield best.new_zeros(len(best), size).scatter_add_(
            1, (places - first) * inside, best * inside
        )
