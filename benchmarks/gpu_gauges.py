"""What the GPU benchmark measures beside time: the card's limit, its load, and the host's waits."""

import subprocess
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from mining.models.blocks import is_projection, rows_of
from mining.models.loading import LoadedModel


def dense_limit(model: LoadedModel, rows: int) -> float:
    """Prefixes a second if the layers' matrix products were all, held for a second.

    A card under full load lowers its clock, so a short burst would overstate it.
    """
    parts = [part for block in model.blocks for part in block.layer.modules()]
    weights = [rows_of(part) for part in parts if is_projection(part)]
    inputs = {len(w): torch.randn(rows, len(w), dtype=w.dtype, device=w.device) for w in weights}

    def multiply() -> None:
        for weight in weights:
            product = inputs[len(weight)] @ weight
        product[0, 0].item()

    multiply()
    began, rounds = time.perf_counter(), 0
    while (seconds := time.perf_counter() - began) < 1:
        multiply()
        rounds += 1
    return rounds * rows / seconds


@contextmanager
def load_readings(device: torch.device) -> Iterator[list[tuple[float, float]]]:
    """(`perf_counter`, the share of the time that the driver saw a kernel running)."""
    readings: list[tuple[float, float]] = []
    if device.type != "cuda":
        yield readings
        return
    card = f"--id=GPU-{torch.cuda.get_device_properties(device).uuid}"
    query = ["--query-gpu=utilization.gpu", "--format=csv,noheader,nounits", "--loop-ms=100"]
    with subprocess.Popen(["nvidia-smi", card, *query], stdout=subprocess.PIPE) as smi:

        def read() -> None:
            for line in smi.stdout or ():
                if line.strip().isdigit():
                    readings.append((time.perf_counter(), int(line) / 100))

        reader = threading.Thread(target=read)
        reader.start()
        try:
            yield readings
        finally:
            smi.terminate()
            reader.join()


@contextmanager
def host_syncs(device: torch.device) -> Iterator[list[None]]:
    """An entry for each time that this thread waits for the GPU, as torch's debug mode tells."""
    syncs: list[None] = []
    if device.type != "cuda":
        yield syncs
        return
    thread, show = threading.current_thread(), warnings.showwarning

    def count(message: Warning | str, *where: object) -> None:
        if "synchroniz" not in str(message).lower():
            show(message, *where)
        elif threading.current_thread() is thread:
            syncs.append(None)

    with warnings.catch_warnings():
        warnings.filterwarnings("always", ".*synchroniz")
        warnings.showwarning = count
        torch.cuda.set_sync_debug_mode("warn")
        syncs.clear()
        try:
            yield syncs
        finally:
            torch.cuda.set_sync_debug_mode("default")
