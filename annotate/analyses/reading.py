"""Finding analyses and opening their results, for pages and the API alike."""

from collections.abc import Mapping
from importlib import import_module
from types import ModuleType
from typing import Any

from django.db.models import QuerySet
from django.http import FileResponse
from rest_framework.generics import get_object_or_404

from annotate.analyses.report import Report
from annotate.runs.models import Job
from annotate.runs.stores import read_result, result_path
from annotate.web.reveals import AnyRequest
from mining.catalog import ANALYSES


def analyses() -> QuerySet[Job]:
    return Job.objects.filter(kind__in=ANALYSES).select_related("corpus", "source_run")


def analysis_keys(request: AnyRequest, pk: int | str, **_: Any) -> list[Job]:
    """What a finished analysis reveals: its model's keys, if it is of a kind that shows them."""
    job = get_object_or_404(analyses(), pk=pk)
    return [job] if job.is_done and shows_keys(job) else []


def shows_keys(job: Job) -> bool:
    return bool(_page(job).SHOWS_KEYS)


def open_analysis(pk: int, kind: str) -> tuple[Job, Any]:
    """A finished analysis of one kind and its result, for that kind's further pages."""
    job = get_object_or_404(analyses(), pk=pk, kind=kind, state=Job.State.DONE)
    return job, read_result(job)


def report_of(job: Job, result: dict[str, Any], query: Mapping[str, Any]) -> Report:
    report: Report = _page(job).report(job, result, query)
    return report


def result_download(job: Job) -> FileResponse:
    """The same file as `keylore analyze` writes."""
    name = f"{job.kind}-{job.pk}.json"
    return FileResponse(result_path(job).open("rb"), as_attachment=True, filename=name)


def _page(job: Job) -> ModuleType:
    return import_module(f"annotate.analyses.pages.{job.kind}")
