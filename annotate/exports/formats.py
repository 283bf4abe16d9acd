"""Every export format. To add one, list it in `FORMATS`: pages, API and commands follow."""

import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from django.utils.text import slugify

from annotate.exports import writers
from annotate.exports.archive.writing import write_archive
from annotate.exports.contents import Contents
from annotate.exports.dataset import dataset_files
from annotate.exports.folders import Files, table_file
from annotate.exports.meter import Progress
from annotate.exports.packages import open_member
from annotate.exports.site.building import WARNING, site_files
from annotate.exports.tables import TABLES
from annotate.exports.workbook import write_workbook
from annotate.storage.snapshot import snapshot
from annotate.studies.models import Study
from mining.errors import UserError

ALL = "all"
DEFAULT_TABLE = "labels"


@dataclass(frozen=True)
class Format:
    """It has one of `table`, `folder` and `file`."""

    title: str
    summary: str
    content_type: str = "application/zip"
    table: writers.Writer | None = None
    """Writes any one table. The format's name is then the file's ending."""
    folder: Callable[[Contents], Files] | None = None
    file: Callable[[Contents, IO[bytes]], None] | None = None
    """Writes the whole study as one file."""
    ending: str = "zip"
    """Of a format that holds the whole study."""
    names: bool = True
    """Whether it may give raters' user names."""
    warning: str = ""


def _workbook(contents: Contents, out: IO[bytes]) -> None:
    sheets = (
        (name, t.columns, contents.meter.rows(t.rows(contents))) for name, t in TABLES.items()
    )
    write_workbook(sheets, out)


FORMATS = {
    "csv": Format(
        "CSV",
        "For spreadsheets. Text that starts with =, +, - or @ gets an apostrophe before it.",
        "text/csv; charset=utf-8",
        table=writers.write_csv,
    ),
    "jsonl": Format(
        "JSON Lines",
        "Exact text, a row a line.",
        "application/jsonl",
        table=writers.write_json_lines,
    ),
    "parquet": Format(
        "Parquet",
        "Exact text, with typed columns.",
        "application/vnd.apache.parquet",
        table=writers.write_parquet,
    ),
    "xlsx": Format(
        "Excel workbook",
        "Every table, a sheet each. Text is exact, and is never taken for a formula.",
        "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
        file=_workbook,
        ending="xlsx",
    ),
    "huggingface": Format(
        "Hugging Face data set",
        "Every table as Parquet, with a card that gives the provenance, the guideline and the "
        "agreement. Unzip it and open it with datasets.load_dataset, or with mlcroissant.",
        folder=dataset_files,
    ),
    "site": Format(
        "Static site",
        "The report, the methods, every task and the data, for readers with no Keylore. Unzip it "
        "and open index.html, or put it on any static host.",
        folder=site_files,
        names=False,
        warning=WARNING,
    ),
    "archive": Format(
        "Study archive",
        "The whole study with its run, to keep or to import into another Keylore.",
        file=write_archive,
    ),
}


@dataclass(frozen=True)
class Export:
    """One download. Pages, the API and the command line all write it through this class."""

    study: Study
    format: str
    table: str = ""
    """For a format that writes tables: one of `TABLES`, or `ALL` for a folder of them."""
    names: bool = False

    def __post_init__(self) -> None:
        if self.format not in FORMATS:
            raise UserError(
                f"There is no format “{self.format}”. Choose from {', '.join(FORMATS)}."
            )
        if self.table and not FORMATS[self.format].table:
            raise UserError(f"The format “{self.format}” holds the whole study. Name no table.")
        if self.names and not FORMATS[self.format].names:
            raise UserError(f"The format “{self.format}” is public, so it has pseudonyms only.")
        if self.table not in ("", ALL, *TABLES):
            raise UserError(
                f"There is no table “{self.table}”. Choose from {', '.join(TABLES)} or {ALL}."
            )

    @property
    def _table(self) -> str:
        return self.table or (DEFAULT_TABLE if self.study.asks_patterns else "responses")

    @property
    def is_folder(self) -> bool:
        return self.table == ALL or FORMATS[self.format].folder is not None

    @property
    def content_type(self) -> str:
        return "application/zip" if self.is_folder else FORMATS[self.format].content_type

    @property
    def file_name(self) -> str:
        stem = slugify(self.study.name)[:60] or "study"
        if FORMATS[self.format].table and not self.is_folder:
            return f"{stem}-{self._table}.{self.format}"
        ending = FORMATS[self.format].ending
        return f"{stem}.{ending}" if ending == self.format else f"{stem}-{self.format}.{ending}"

    def write(self, out: IO[bytes], progress: Progress | None = None) -> None:
        """Write it as one file, which for a folder is a zip. `out` must be seekable."""
        chosen = FORMATS[self.format]
        with snapshot():
            contents = self._contents(progress)
            if self.is_folder:
                with zipfile.ZipFile(out, "w") as archive:
                    for name, write in self._files(contents):
                        with open_member(archive, name) as member:
                            write(member)
            elif chosen.table:
                table_file(contents, self._table, chosen.table)(out)
            elif chosen.file:
                chosen.file(contents, out)

    def write_folder(self, folder: Path, progress: Progress | None = None) -> None:
        with snapshot():
            for name, write in self._files(self._contents(progress)):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                with (folder / name).open("wb") as out:
                    write(out)

    def _contents(self, progress: Progress | None) -> Contents:
        study = Study.objects.select_related("run").get(pk=self.study.pk)
        return Contents(study, self.names, progress)

    def _files(self, contents: Contents) -> Files:
        chosen = FORMATS[self.format]
        if chosen.folder:
            yield from chosen.folder(contents)
        elif chosen.table:
            for name in TABLES:
                yield f"{name}.{self.format}", table_file(contents, name, chosen.table)
