"""Reading settings from the environment. An empty variable is an unset one."""

import logging
import math
import os
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import parse_qs, urlsplit
from zoneinfo import ZoneInfo

import environ

from mining.errors import UserError

Value = TypeVar("Value")


def setting(name: str, default: Value, read: Callable[[str], Value], wanted: str) -> Value:
    """`read` raises on a wrong value, and the message then says what is `wanted`."""
    text = os.environ.get(name, "").strip()
    try:
        return read(text) if text else default
    except (ValueError, KeyError, OSError, Warning) as error:
        # The value is left out, since an address may hold a password.
        raise UserError(f"{name} must be {wanted}.") from error


def folder(text: str) -> Path:
    return Path(text).expanduser().resolve()


def folders(text: str) -> list[Path]:
    return [folder(part) for part in text.split(os.pathsep) if part]


def positive(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ValueError(text)
    return float(text)


def count(text: str) -> int:
    return int(positive(str(int(text))))


def switch(text: str) -> bool:
    return {"1": True, "true": True, "0": False, "false": False}[text.lower()]


def origin(text: str) -> str:
    parts = urlsplit(text.rstrip("/"))
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.path:
        raise ValueError(text)
    # Browsers send the origin in lower case and without its scheme's own port.
    usual = {"http": ":80", "https": ":443"}[parts.scheme]
    return f"{parts.scheme}://{parts.netloc.lower().removesuffix(usual)}"


def database(text: str) -> dict[str, Any]:
    with warnings.catch_warnings(action="error"):
        config: dict[str, Any] = environ.Env.db_url_config(text)
    if not config["ENGINE"].endswith(("postgresql", "sqlite3")):
        raise ValueError(text)
    return config


def redis(text: str) -> str:
    """kombu finds these mistakes only as it connects, where they look like an outage."""
    parts = urlsplit(text)
    if parts.scheme != "redis+socket" and (
        parts.scheme not in ("redis", "rediss")
        or parts.port == 0
        or not re.fullmatch(r"/?\d*", parts.path)
        or not all(name.startswith("ssl_") for name in parse_qs(parts.query))
    ):
        raise ValueError(text)
    return text


def time_zone(text: str) -> str:
    return ZoneInfo(text).key


def log_level(text: str) -> int:
    return logging.getLevelNamesMapping()[text.upper()]
