"""Opening a finished job's result."""

import json
from pathlib import Path
from typing import Any

from annotate.runs.models import Job
from annotate.storage import files
from annotate.web.errors import Conflict
from mining.triggers.store import TriggerStore


def result_path(job: Job) -> Path:
    if not job.is_done:
        raise Conflict(f"“{job}” has not finished, so it has no result.")
    if not job.result.name:
        raise Conflict(f"“{job}” came with a study, so only that study's keys are here.")
    path = files.path_of(job.result.name)
    if not path.is_file():
        raise Conflict(
            f"The result of “{job}” is missing from the file store. The server and every worker "
            "must have the same folder as KEYLORE_FILES."
        )
    return path


def open_store(run: Job) -> TriggerStore:
    return TriggerStore(result_path(run))


def read_result(analysis: Job) -> dict[str, Any]:
    result: dict[str, Any] = json.loads(result_path(analysis).read_bytes())
    return result
