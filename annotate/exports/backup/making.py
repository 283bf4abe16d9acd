"""Writing a backup while people label."""

import os
from collections.abc import Iterator
from pathlib import Path

from django.conf import settings
from django.utils import timezone

from annotate.exports.backup import layout
from annotate.exports.meter import Progress
from annotate.exports.packages import file_chunks, format_of, json_line, write_package
from annotate.runs.models import Corpus, Job
from annotate.storage import files
from annotate.storage.snapshot import snapshot
from mining import __version__
from mining.errors import UserError
from mining.files import atomic_path


def make_backup(out: Path, progress: Progress | None = None) -> list[str]:
    """Write it, and return the files that rows name and that the file store lacks."""
    if out.exists() and format_of(out) != layout.FORMAT:
        raise UserError(f"{out} exists and is not an earlier backup. Choose another name.")
    store = files.path_of("")
    if out.resolve().is_relative_to(store):
        raise UserError(f"A backup cannot be kept inside the file store ({store}) that it holds.")
    migrations = layout.applied_migrations()
    if not migrations:
        raise UserError(
            "There is nothing to back up: the database has no tables. "
            "Check KEYLORE_HOME and DATABASE_URL."
        )
    about = {
        "format": layout.FORMAT,
        "version": layout.VERSION,
        "keylore": __version__,
        "created_at": timezone.now().isoformat(),
        "migrations": sorted(migrations),
    }
    with atomic_path(out) as scratch:
        scratch.touch(mode=0o600)
        with scratch.open("wb") as file, write_package(file, about, progress) as package:
            package.add(layout.SECRET, [settings.SECRET_KEY.encode()])
            with snapshot():
                for model in layout.models_after(migrations):
                    rows = model._base_manager.order_by("pk").values().iterator(2000)
                    package.add(layout.member_for(model), map(json_line, rows))
                named = _named_files()
            # A file is written before the row that names it and never changes, so copying the
            # files second finds every one that the rows need.
            for path in _stored_files(store):
                try:
                    stored = path.open("rb")
                except FileNotFoundError:
                    continue
                with stored:
                    package.add(layout.FILES + files.name_of(path), file_chunks(stored))
    return sorted(name for name in named if layout.FILES + name not in package.digests)


def _named_files() -> set[str]:
    results = Job.objects.exclude(result="").values_list("result", flat=True)
    used = (row for rows in Job.objects.values_list("dictionaries", flat=True) for row in rows)
    uploaded = (row["name"] for row in used if row.get("stored"))
    return set(results).union(uploaded, *Corpus.objects.values_list("files", flat=True))


def _stored_files(store: Path) -> Iterator[Path]:
    """All but unfinished jobs' shards, which change from second to second."""

    def unreadable(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            raise error

    for parent, folders, names in os.walk(store, onerror=unreadable, followlinks=True):
        skipped = {files.WORK, "lost+found"} if Path(parent) == store else set()
        folders[:] = sorted(set(folders) - skipped)
        yield from (Path(parent, name) for name in sorted(names))
