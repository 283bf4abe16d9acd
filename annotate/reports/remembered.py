"""Keeping a report's results until something about the study changes."""

import hashlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from django.conf import settings
from django.core.cache import caches
from filelock import FileLock

import annotate
import mining
from annotate.storage.snapshot import snapshot
from annotate.studies.fingerprint import fingerprint
from annotate.studies.models import Study

logger = logging.getLogger(__name__)

_Result = TypeVar("_Result")


def remembered(study: Study, asked: object, compute: Callable[[Study], _Result]) -> _Result:
    """`compute(study)`, from the last time if it would come out the same.

    It must depend only on the study's rows and on `asked`, whose `repr` names it: not on the
    clock, and not on who is looking. All the server's processes share what is kept.
    """
    kept = caches["reports"]
    name = hashlib.sha256(repr((_CODE, settings.TIME_ZONE, study.pk, asked)).encode()).hexdigest()
    result: _Result
    stamp, result = kept.get(name, (None, None))
    if stamp and stamp == fingerprint(study.pk):
        return result
    # Whoever asks at the same time waits for this result, and does not compute it again.
    with FileLock(settings.KEYLORE_HOME / "locks" / f"report-{study.pk}"), snapshot():
        now = fingerprint(study.pk)
        stamp, result = kept.get(name, (None, None))
        if stamp != now:
            result = compute(Study.objects.select_related("run__corpus").get(pk=study.pk))
            try:
                kept.set(name, (now, result))
            except OSError as error:
                logger.warning("A report could not be kept: %s", error)
    return result


def _digest_of_code() -> str:
    """Any upgrade may correct a figure, whether or not the version's number changes."""
    digest = hashlib.sha256()
    for package in (annotate, mining):
        for path in sorted(Path(package.__path__[0]).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()


# Read now: later, the files could be newer than the code that is running.
_CODE = _digest_of_code()
