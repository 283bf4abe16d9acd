"""Noticing that this process can no longer use its GPUs."""

import sys


def gpu_fault() -> str:
    """What is wrong, or "".

    After an illegal access, a failed assertion or a fault of the card, CUDA refuses every call
    until the process ends. The first error's words do not say so, so CUDA is asked again.
    """
    torch = sys.modules.get("torch")
    if torch is None or not torch.cuda.is_initialized():
        return ""
    try:
        for number in range(torch.cuda.device_count()):
            # Asking an unused GPU would take memory on it, and it may be another worker's.
            if torch.cuda.max_memory_reserved(number):
                torch.cuda.synchronize(number)
    except RuntimeError as error:
        return str(error).partition("\n")[0] or type(error).__name__
    return ""
