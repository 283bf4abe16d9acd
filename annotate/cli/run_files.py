"""Writing a run file from a command, and saying what went into it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import click

from mining.progress import progress_display


@contextmanager
def writing_run(out: Path, unit: str) -> Iterator[tuple[Any, Callable[[Path, Path], None]]]:
    """Yields the `progress` and the `convert` that the local runner takes."""
    from mining.provenance import Provenance
    from mining.triggers.runfile import write_run_file
    from mining.triggers.store import TriggerStore

    header: dict[str, Any] = {}
    with progress_display(unit) as progress:

        def convert(store: Path, out: Path) -> None:
            header.update(TriggerStore(store).header)
            write_run_file(store, out, partial(progress, "writing"))

        yield progress, convert
    stated = Provenance.model_validate(header)
    fits = (f"Layer {one.layer}: {one.fit}." for one in stated.dictionaries if one.fit)
    for note in filter(None, [header["corpus"].get("account"), *fits, *header["notes"]]):
        click.echo(note, err=True)
    counted = (f"{stated.unit_kind}s", "key_count"), ("sentences",) * 2, ("prefixes",) * 2
    counts = ", ".join(f"{name} {header[field]:,}" for name, field in counted)
    click.echo(f"Wrote {out}: {counts}.", err=True)
