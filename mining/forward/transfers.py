"""Copying arrays to the model's device without waiting for it."""

import torch
from torch import Tensor

from mining.arrays import Array


def send(array: Array, device: torch.device) -> Tensor:
    tensor = torch.from_numpy(array)
    # From ordinary memory a copy may wait until the GPU has finished all that it was given.
    if device.type == "cuda":
        tensor = tensor.pin_memory()
    # Apple's GPUs would read the array later, when it may be gone.
    return tensor.to(device, non_blocking=device.type != "mps")
