"""Running several batches at once on a CPU, each in a thread of its own.

Threads that share one operator wait for each other thousands of times a second, and all stall when
other work takes a core from one of them. Threads that each have a batch never wait, and one's
Python overlaps another's arithmetic.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import torch

# More would mostly wait for Python's lock, and each holds a batch in memory.
_MOST_LANES = 4


def lane_count(device: torch.device) -> int:
    """It divides torch's threads, so that none is left idle."""
    threads = torch.get_num_threads() if device.type == "cpu" else 1
    return max(count for count in range(1, _MOST_LANES + 1) if threads % count == 0)


@contextmanager
def lanes(count: int) -> Iterator[ThreadPoolExecutor]:
    """Threads that share torch's own among them."""
    threads = torch.get_num_threads()
    torch.set_num_threads(threads // count)
    pool = ThreadPoolExecutor(count, "keylore-lane")
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)
