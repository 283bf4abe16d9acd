"""Where jobs' files lie in the file store."""

import os
import secrets
import shutil
from collections.abc import Iterable
from pathlib import Path

from django.core.files.storage import default_storage

WORK = "work"
DICTIONARIES = "dictionaries"


def path_of(name: str) -> Path:
    return Path(default_storage.path(name))


def name_of(path: Path) -> str:
    """Rows hold names, not paths, since each host may mount the store somewhere else."""
    return path.relative_to(path_of("")).as_posix()


def work_folder(job_id: int) -> Path:
    """Holds a folder for each attempt at a step, so that no two attempts write one file."""
    return path_of(f"{WORK}/{job_id}")


def result_file_name(kind: str) -> str:
    return "triggers.store" if kind == "mine" else "result.json"


def new_result_path(kind: str) -> Path:
    path = path_of(f"results/{secrets.token_hex(8)}-{result_file_name(kind)}")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def make_durable(folder: Path, contents: Iterable[Path]) -> None:
    """Flush files to the disk before a row points at them: the host may be switched off next."""
    for path in [*contents, folder, folder.parent]:
        flush(path)


def flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
