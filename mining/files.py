"""Writing files so that a reader never meets half of one."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mining.errors import UserError


@contextmanager
def atomic_path(target: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `target` if the block succeeds, and vanishes if not."""
    if target.exists() and not target.is_file():
        # A device or a pipe would be replaced, not written to.
        raise UserError(f"“{target}” is not an ordinary file. Name a file to write.")
    target.parent.mkdir(parents=True, exist_ok=True)
    # The name keeps its ending, because some writers choose a format by it.
    scratch = target.with_name(f".{secrets.token_hex(4)}.{target.name}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
    except OSError as error:
        # A full disk names no file, and the scratch name means nothing to the user.
        if error.errno and error.filename in (None, str(scratch)):
            error.filename = str(target)
        raise
    finally:
        scratch.unlink(missing_ok=True)
