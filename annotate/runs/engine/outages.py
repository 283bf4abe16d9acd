"""Outliving a database that is away for a while."""

import logging
import time
from collections.abc import Callable
from typing import TypeVar

from django.db import InterfaceError, OperationalError, connection

logger = logging.getLogger(__name__)
T = TypeVar("T")

_REPEAT_SECONDS = 30
_said_at: dict[str, float] = {}


def is_outage(error: Exception) -> bool:
    # PostgreSQL ends a session that slept in a transaction with an error of another class.
    slept = getattr(error.__cause__, "sqlstate", None) == "25P03"
    # SQLite gives a faulty query the same class as a locked database. Waiting would not mend it.
    faulty = getattr(error.__cause__, "sqlite_errorname", None) == "SQLITE_ERROR"
    return slept or (isinstance(error, OperationalError | InterfaceError) and not faulty)


def note(error: Exception, doing: str) -> None:
    """Log what went wrong in a loop that must go on, and have its next query connect anew."""
    if is_outage(error):
        warn_sparingly("Waiting for the database", error)
    else:
        logger.error("%s failed", doing, exc_info=error)
    connection.close()


def warn_sparingly(news: str, error: Exception) -> None:
    now = time.monotonic()
    if now - _said_at.get(news, -_REPEAT_SECONDS) >= _REPEAT_SECONDS:
        _said_at[news] = now
        logger.warning("%s: %s", news, str(error).partition("\n")[0])


def persistently(
    action: Callable[[], T], unless: Callable[[Exception], bool] = lambda error: False
) -> T:
    """Do `action` once the database is back, so that an outage wastes no finished work."""
    while True:
        try:
            return action()
        except Exception as error:
            if not is_outage(error) or connection.in_atomic_block or unless(error):
                raise
            note(error, "A query")
            time.sleep(1)
