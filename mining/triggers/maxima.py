"""Each sentence's best prefix in a batch, for many keys at once."""

from math import gcd

import torch
from torch import Tensor
from torch.nn.functional import max_pool2d

_MAX_MODE = 2
_WIDE = 1024
_STRIPS = 2**4


def maxima(scores: Tensor, positions: Tensor, starts: Tensor) -> tuple[Tensor, Tensor]:
    """Each sentence's highest score in each column, and the earliest position that has it.

    `scores` is [positions, columns]. Sentence i has `positions[starts[i] : starts[i + 1]]`.
    → [sentences, columns] each.
    """
    if not scores.is_cpu or scores.shape[1] < _WIDE:
        bags = torch.ops.aten._embedding_bag(scores, positions, starts[:-1], False, _MAX_MODE)
        return bags[0], bags[3]
    # On a CPU only pooling over channels finds a maximum and its place with vector instructions.
    # Each sentence is an image: a line for each token, and strips of columns for threads to share.
    strips = gcd(scores.shape[1], _STRIPS)
    best, pixels = [], []
    for own in positions.split(starts.diff().tolist()):
        image = scores.index_select(0, own).view(1, len(own), strips, -1).permute(0, 3, 1, 2)
        highest, pixel = max_pool2d(image, (len(own), 1), return_indices=True)
        best.append(highest.permute(0, 2, 3, 1).flatten())
        pixels.append(pixel.permute(0, 2, 3, 1).flatten())
    lines = torch.stack(pixels) >> (strips.bit_length() - 1)
    return torch.stack(best), positions.take(starts[:-1, None] + lines)
