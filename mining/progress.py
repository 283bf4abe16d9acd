"""A long command's progress on standard error: a bar in a terminal, plain lines in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

_LOG_EVERY_SECONDS = 30
_DOING = {
    "planning": "Reading",
    "running": "Running",
    "rescoring": "Rescoring in float32",
    "finishing": "Finishing",
    "writing": "Writing",
    "reading": "Reading",
    "tabling": "Writing",
    "packing": "Writing",
    "checking": "Checking",
    "unpacking": "Reading",
}
# For the stages that do not count the command's own unit.
_UNITS = {"rescoring": "prefixes", "writing": "lines", "reading": "lines", "tabling": "rows"}


@contextmanager
def progress_display(unit: str) -> Iterator[Callable[[str, int, int | None], None]]:
    """Yields a function to tell the stage, the units done and their total."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    console = Console(stderr=True)
    columns = (TextColumn("{task.description}"), BarColumn(), TextColumn("{task.fields[status]}"))
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("Starting", total=None, status="")
        meter = _Meter(unit)

        def show(stage: str, done: int, total: int | None) -> None:
            status = meter.status(stage, done, total)
            bar.update(task, description=_DOING[stage], completed=done, total=total, status=status)
            if not console.is_terminal and meter.is_due():
                console.print(f"{_DOING[stage]}: {status}", highlight=False, soft_wrap=True)

        yield show


class _Meter:
    def __init__(self, unit: str) -> None:
        self.unit, self.stage = unit, ""
        self.began, self.first, self.logged = 0.0, 0, 0.0

    def status(self, stage: str, done: int, total: int | None) -> str:
        now = time.monotonic()
        if stage != self.stage:
            # From here, so that the shards a resumed run skips do not count towards its rate.
            self.stage, self.began, self.first = stage, now, done
            self.logged = now - _LOG_EVERY_SECONDS
        unit = _UNITS.get(stage, self.unit)
        status = f"{done:,} {unit}" if total is None else f"{done:,} of {total:,} {unit}"
        if done > self.first and now > self.began:
            rate = (done - self.first) / (now - self.began)
            status += f", {rate:,.0f} a second" if rate >= 10 else f", {rate:.2g} a second"
            if total is not None:
                status += f", {timedelta(seconds=round(max(total - done, 0) / rate))} left"
        return status

    def is_due(self) -> bool:
        due = time.monotonic() - self.logged >= _LOG_EVERY_SECONDS
        if due:
            self.logged = time.monotonic()
        return due
