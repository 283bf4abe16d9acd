"""What the benchmarks share: their flags, their output and a throwaway installation."""

import argparse
import json
import multiprocessing
import os
import signal
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from tests.needs import REFERENCE

T = TypeVar("T")
_STOPS = signal.SIGINT, signal.SIGTERM


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")
    parser.add_argument("--quick", action="store_true", help="a small size, to see that it runs")
    parser.add_argument("--data", type=Path, default=REFERENCE, help="the reference data's folder")
    return parser


def data_file(args: argparse.Namespace, relative: str) -> Path:
    path: Path = args.data / relative
    if not path.exists():
        sys.exit(f"This benchmark reads {relative}. Name the folder that holds it with --data.")
    return path


def spread(values: Sequence[float]) -> dict[str, float]:
    return {"median": statistics.median(values), "min": min(values), "max": max(values)}


def report(figures: dict[str, Any], as_json: bool) -> None:
    print(json.dumps(figures, indent=2) if as_json else "\n".join(_lines(figures)))


def _lines(figures: dict[str, Any], indent: str = "") -> Iterator[str]:
    for name, value in figures.items():
        if isinstance(value, dict):
            yield f"{indent}{name}"
            yield from _lines(value, indent + "  ")
        else:
            shown = f"{value:,.3f}" if isinstance(value, float) else value
            yield f"{indent}{name}: {shown}"


def apart(function: Callable[..., T], *arguments: Any) -> T:
    """Call it in a fresh process, which has its own peak memory and its own Django."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        try:
            return pool.submit(function, *arguments).result()
        except KeyboardInterrupt:
            for child in multiprocessing.active_children():
                child.terminate()
            raise


def _stop_once(*_: object) -> None:
    """Unwind, so that servers are stopped. A second signal would cut that short."""
    for number in _STOPS:
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


@contextmanager
def installation(database_url: str = "", kept: Path | None = None) -> Iterator[Path]:
    """Start Django on a migrated installation: `kept`, or an empty one that is removed after."""
    from annotate.cli.django import setup

    for number in _STOPS:
        signal.signal(number, _stop_once)
    with tempfile.TemporaryDirectory(prefix="keylore-bench-") as scratch:
        home = kept or Path(scratch)
        for name in ("REDIS_URL", "KEYLORE_FILES", "KEYLORE_PUBLIC_URL"):
            os.environ.pop(name, None)
        os.environ.update(KEYLORE_HOME=str(home), DATABASE_URL=database_url)
        setup(migrate=True)
        yield home
