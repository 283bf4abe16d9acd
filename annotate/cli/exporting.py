"""What `keylore export` does once Django is set up."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import click

from annotate.analyses.reading import report_of, shows_keys
from annotate.cli.blinding import warn_of_unblinding
from annotate.exports.formats import FORMATS, Export
from annotate.figures.figure import DOWNLOADS
from annotate.runs.models import Job
from annotate.runs.stores import read_result, result_path
from annotate.studies.models import Study
from mining.errors import UserError
from mining.files import atomic_path
from mining.progress import progress_display
from mining.triggers.runfile import write_run_file


def export_study(given: str, format: str, table: str, names: bool, out: Path | None) -> None:
    if not format and _ending(out) not in FORMATS:
        raise UserError(f"Choose a --format: {', '.join(FORMATS)}.")
    export = Export(find_study(given), format or _ending(out), table, names)
    warn_of_unblinding(*(run.weights for run in export.study.runs))
    if out and export.is_folder and _ending(out) != "zip":
        _write_folder(export, out)
    else:
        with (
            _output(out, export.file_name) as path,
            path.open("wb") as file,
            progress_display("MB") as progress,
        ):
            export.write(file, progress)
    if warning := FORMATS[export.format].warning:
        click.echo(warning, err=True)


def export_job(number: int, format: str, table: str, out: Path | None) -> None:
    job = Job.objects.filter(pk=number).first()
    if job is None:
        raise UserError(f"There is no run or analysis {number}. Its page's address has its number.")
    if job.is_run or shows_keys(job):
        warn_of_unblinding(job.weights)
    compact = job.is_run and (format or _ending(out)) == "keylore"
    own = "keylore" if compact else "jsonl" if job.is_run else "json"
    format = format or (_ending(out) if _ending(out) in DOWNLOADS else "csv" if table else own)
    if format == own and not table:
        with _output(out, f"{job.kind}-{job.pk}.{own}") as path:
            if job.is_run:
                with progress_display("lines") as progress:
                    write_run_file(result_path(job), path, partial(progress, "writing"), compact)
            else:
                shutil.copyfile(result_path(job), path)
    elif job.is_run:
        raise UserError("A run is exported whole, as keylore or jsonl. Its studies have tables.")
    else:
        content = _analysis_table(job, table, format)
        with _output(out, f"{table}.{format}") as path:
            path.write_bytes(content)


def _analysis_table(job: Job, table: str, format: str) -> bytes:
    report = report_of(job, read_result(job), {})
    forms = {figure.name: list(DOWNLOADS) for figure in report.figures}
    forms |= {name: ["csv"] for name in report.tables}
    if format not in forms.get(table, ()):
        choices = "; ".join(f"{name} ({', '.join(each)})" for name, each in forms.items())
        raise UserError(f"Export this analysis whole, as json, or choose a --table: {choices}.")
    return report.download(table, format).content


def _ending(out: Path | None) -> str:
    return out.suffix.lower()[1:] if out else ""


def find_study(given: str) -> Study:
    studies = list(Study.objects.order_by("id"))
    found = [study for study in studies if str(study.pk) == given]
    found = found or [study for study in studies if study.name == given]
    if len(found) == 1:
        return found[0]
    listing = ", ".join(f"{study.pk} (“{study.name}”)" for study in found or studies)
    if found:
        raise UserError(f"Several studies are called “{given}”. Give one's number: {listing}.")
    choices = f"The studies are: {listing}." if studies else "This installation has none."
    raise UserError(f"There is no study “{given}”. {choices}")


@contextmanager
def _output(out: Path | None, usual_name: str) -> Iterator[Path]:
    """A path to write, which reaches `out` or standard output only if the block succeeds."""
    if out is None:
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder, usual_name)
            with Path(folder, usual_name).open("rb") as file:
                shutil.copyfileobj(file, sys.stdout.buffer)
        return
    out = out / usual_name if out.is_dir() else out
    with atomic_path(out) as scratch:
        yield scratch
    click.echo(f"Wrote {out}", err=True)


def _write_folder(export: Export, out: Path) -> None:
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise UserError(f"{out} is in use. This export is several files: name a new folder.")
    parent = out.resolve().parent
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".export-", dir=parent) as scratch:
        with progress_display("MB") as progress:
            export.write_folder(Path(scratch, "whole"), progress)
        Path(scratch, "whole").replace(out.resolve())
    click.echo(f"Wrote {out}", err=True)
