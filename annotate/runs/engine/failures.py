"""Saying in plain words why a step or a probe failed."""

import errno
import shutil
from collections.abc import Iterator
from contextlib import suppress

from django.conf import settings

from annotate.runs.engine.gpus import gpu_fault
from mining.errors import PassingError, UserError
from mining.storable import storable

DISK_FULL = (
    "A file could not be written, because the disk is full or a limit on its use was reached. "
    "Make room for the file store and the model cache, then resume: finished shards are kept."
)
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_NO_ROOM_WORDS = ("No space left on device", "disk is full", "File too large", "quota exceeded")
_NEARLY_FULL_BYTES = 2**20


def explain(error: BaseException) -> tuple[str, bool]:
    """The reason, and whether it is final: another attempt would end the same way."""
    # Some libraries report a failed write without its cause.
    if is_no_room(error) or (not isinstance(error, UserError) and _store_is_full()):
        return DISK_FULL, True
    if fault := gpu_fault():
        return broken_gpu(fault), False
    text = storable(str(error))[:2000]
    if isinstance(error, UserError):
        return text, not isinstance(error, PassingError)
    if isinstance(error, MemoryError):
        return "The worker ran out of memory.", False
    name = type(error).__name__
    return f"The worker met an unexpected error ({name}: {text}). Its log has the details.", False


def broken_gpu(fault: str) -> str:
    return f"The worker's GPU failed ({fault}), so the worker stopped."


def is_no_room(error: BaseException) -> bool:
    for cause in _chain(error):
        if isinstance(cause, OSError) and cause.errno in _NO_ROOM:
            return True
        if not isinstance(cause, UserError) and any(w in str(cause) for w in _NO_ROOM_WORDS):
            return True
    return False


def _store_is_full() -> bool:
    with suppress(OSError):
        return shutil.disk_usage(settings.KEYLORE_FILES).free < _NEARLY_FULL_BYTES
    return False


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__
