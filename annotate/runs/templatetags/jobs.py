"""`{% load jobs %}`: a job's state and its progress, for any page."""

from collections import Counter
from typing import Any

from django import template
from django.urls import reverse
from django.utils.html import format_html
from django.utils.safestring import SafeString

from annotate.runs.dictionaries import shown_name
from annotate.runs.models import Job, Queue, Worker
from annotate.runs.progress import progress_of

register = template.Library()
register.filter("dictionary_name", shown_name)
_TINTS = {"running": "info", "done": "success", "failed": "error", "cancelled": "warning"}


@register.simple_tag
def job_state(job: Job) -> SafeString:
    tint = _TINTS.get(job.state, "")
    return format_html('<span class="badge {}">{}</span>', tint, job.get_state_display())


@register.simple_tag
def form_like(job: Job) -> str:
    """The address of the form that queues a job, filled in as it was for this one."""
    given = job.options | {
        **{name: getattr(job, name) for name in ("model", "revision", "dtype", "device_map")},
        "corpus": job.corpus_id,
        "dictionaries": ""
        if job.source_run
        else "\n".join(one.name for one in job.dictionary_specs),
        "run": job.source_run_id,
        "max_sentences": job.corpus_options.get("max_sentences") or None,
    }
    query = {name: value for name, value in given.items() if value not in (None, "")}
    return reverse("runs:queue-job", args=[job.kind], query=query)


@register.inclusion_tag("runs/progress.html", takes_context=True)
def job_progress(context: template.Context, job: Job) -> dict[str, Any]:
    """A card that keeps itself fresh and reloads the page at the job's end. Empty once done."""
    run = job.source_run if job.is_active and job.source_run else None
    waits_for = run if run and not run.is_done else None
    return {
        "job": job,
        "waits_for": waits_for,
        "progress": None if job.is_done else progress_of(waits_for or job),
        "user": context["user"],
        "request": context["request"],
    }


@register.inclusion_tag("runs/devices.html")
def worker_devices() -> dict[str, Any]:
    """What a job that is queued now would run on."""
    workers = Worker.objects.alive().filter(queue=Queue.JOBS)
    return {
        "devices": sorted(Counter(worker.device for worker in workers).items()),
        "warnings": sorted({(each.host, each.warning) for each in workers if each.warning}),
    }
