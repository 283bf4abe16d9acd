"""Each sentence's best prefix in a batch, for many keys at once."""

from contextlib import suppress
from functools import cache
from math import gcd

import torch
from torch import Tensor
from torch.nn.functional import max_pool2d

_MAX_MODE = 2
_WIDE = 1024
_STRIPS = 2**4


def maxima(
    scores: Tensor, positions: Tensor, starts: Tensor, depths: Tensor, gaps: bool = False
) -> tuple[Tensor, Tensor]:
    """Each sentence's highest score in each column, and the least depth at which it has it.

    `scores` is [positions, columns]. Sentence i has `positions[starts[i] : starts[i + 1]]`, and
    `depths` [positions] gives each one's place in its sentences. With `gaps`, a sentence may lack
    some depths. → [sentences, columns] each.
    """
    if scores.is_cpu and scores.shape[1] >= _WIDE:
        best, depth = _by_pooling(scores, positions, starts)
        if gaps:
            return best, depths[positions][depth + starts[:-1, None]]
        return best, depth.to(depths.dtype)
    find = _by_bags if _has_bags(scores.device) else _by_scattering
    best, position = find(scores, positions, starts)
    return best, depths.index_select(0, position.flatten()).view_as(position)


def _by_bags(scores: Tensor, positions: Tensor, starts: Tensor) -> tuple[Tensor, Tensor]:
    """One read of the scores, by a private operator: the public one drops the positions."""
    bags = torch.ops.aten._embedding_bag(scores, positions, starts[:-1], False, _MAX_MODE)
    return bags[0], bags[3]


def _by_scattering(scores: Tensor, positions: Tensor, starts: Tensor) -> tuple[Tensor, Tensor]:
    own, shape = scores.index_select(0, positions), (len(starts) - 1, scores.shape[1])
    tokens = torch.arange(len(positions), device=starts.device)
    sentence = (torch.searchsorted(starts, tokens, right=True) - 1)[:, None].expand_as(own)
    best = own.new_empty(shape).scatter_reduce_(0, sentence, own, "amax", include_self=False)
    at = torch.where(own == best.gather(0, sentence), positions[:, None], len(scores) - 1)
    return best, at.new_empty(shape).scatter_reduce_(0, sentence, at, "amin", include_self=False)


@cache
def _has_bags(device: torch.device) -> bool:
    """Whether the private operator is there, and takes the earliest of equal scores."""
    scores = torch.tensor([[1.0], [3.0], [3.0]], device=device)
    positions, starts = (torch.tensor(each, device=device) for each in ([0, 1, 2], [0, 3]))
    with suppress(AttributeError, IndexError, RuntimeError, TypeError):
        return [each.tolist() for each in _by_bags(scores, positions, starts)] == [[[3]], [[1]]]
    return False


def _by_pooling(scores: Tensor, positions: Tensor, starts: Tensor) -> tuple[Tensor, Tensor]:
    """On a CPU only pooling over channels finds a maximum and its place with vector instructions.

    Each sentence is an image: a line for each token, and strips of columns for threads to share.
    """
    strips = gcd(scores.shape[1], _STRIPS)
    best, pixels = [], []
    for own in positions.split(starts.diff().tolist()):
        image = scores.index_select(0, own).view(1, len(own), strips, -1).permute(0, 3, 1, 2)
        highest, pixel = max_pool2d(image, (len(own), 1), return_indices=True)
        best.append(highest.permute(0, 2, 3, 1).flatten())
        pixels.append(pixel.permute(0, 2, 3, 1).flatten())
    return torch.stack(best), torch.stack(pixels) >> (strips.bit_length() - 1)
