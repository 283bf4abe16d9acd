"""Pages for runs, other jobs and the queue."""

from collections import Counter
from typing import Any

from django.contrib import messages
from django.db.models import Count, Q
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_POST

from annotate.accounts.access import admins, person, researchers
from annotate.runs import control, overview
from annotate.runs.forms import JobForm
from annotate.runs.mining_method import method_of
from annotate.runs.models import Corpus, Job, Queue, Run
from annotate.runs.option_fields import label_of
from annotate.runs.progress import has_worker, progress_of
from annotate.web.errors import Conflict
from annotate.web.forms import Flag, errors_on, option, posted
from annotate.web.paging import page_of
from annotate.web.reveals import reveals_nothing
from mining.catalog import KINDS

_FLAGS = {
    "dead": ("Dead", "never active on this corpus."),
    "few_triggers": ("Few triggers", "with fewer triggers than were asked for."),
    "first_token_only": ("First token only", "that fire only on a sentence's first token."),
}


@researchers
@reveals_nothing
def runs(request: HttpRequest) -> HttpResponse:
    archived = option(request, "archived", Flag())
    found = Run.objects.filter(archived=archived).select_related("corpus", "source_run")
    page = page_of(request, found.defer("header", "corpus__preview"))
    rows = [(run, progress_of(run) if run.is_active else None) for run in page]
    context = {
        "page": page,
        "rows": rows,
        "live": any(progress for _, progress in rows),
        "no_worker": any(progress and progress.no_worker for _, progress in rows),
        "archived": archived,
        "archive_size": Run.objects.filter(archived=True).count(),
        "has_corpus": Corpus.objects.filter(archived=False, holds=Corpus.Holds.TEXT).exists(),
    }
    return render(request, "runs/runs.html", context)


@admins
@reveals_nothing
def new(request: HttpRequest, kind: str = "mine") -> HttpResponse:
    if kind not in KINDS:
        raise Http404
    initial = request.GET.dict() | {"source_run": request.GET.get("run")}
    form = JobForm(kind, posted(request), initial, request.FILES or None)
    if form.is_valid():
        with errors_on(form):
            return redirect(form.queue(person(request)))
    return render(request, "runs/new_job.html", {"form": form})


@researchers
@reveals_nothing
def run(request: HttpRequest, run_id: int) -> HttpResponse:
    run = get_object_or_404(Run, pk=run_id)
    flags = Counter(
        flag
        for flags in run.keys.filter(decoy="").exclude(flags=[]).values_list("flags", flat=True)
        for flag in flags
    )
    counts = run.keys.aggregate(
        keys=Count("id", filter=Q(decoy="")), decoys=Count("id", filter=~Q(decoy=""))
    )
    flagged = [(*about, flags[flag]) for flag, about in _FLAGS.items()]
    return render(request, "runs/run.html", _about(run) | {"counts": counts, "flagged": flagged})


@researchers
@reveals_nothing
def job(request: HttpRequest, job_id: int) -> HttpResponse:
    job = get_object_or_404(Job, pk=job_id)
    return redirect(job) if job.is_run else render(request, "runs/job.html", _about(job))


@admins
@require_POST
@reveals_nothing
def act(request: HttpRequest, job_id: int, action: str) -> HttpResponse:
    job = get_object_or_404(Job, pk=job_id)
    if action not in control.ACTIONS:
        raise Http404
    try:
        control.ACTIONS[action](job)
    except Conflict as error:
        messages.warning(request, str(error))
    back = request.POST.get("next", "")
    is_local = back.startswith("/") and url_has_allowed_host_and_scheme(back, None)
    return redirect(back if is_local and back.isprintable() else job)


@admins
@reveals_nothing
def queue(request: HttpRequest) -> HttpResponse:
    context = {
        "rows": [(job, progress_of(job)) for job in overview.queued_jobs()[:100]],
        "stopped": Job.objects.filter(state__in=Job.STOPPED, archived=False)[:20],
        "workers": overview.worker_states(),
        "no_worker": not has_worker(Queue.JOBS),
    }
    return render(request, "runs/queue.html", context)


def _about(job: Job) -> dict[str, Any]:
    stated = job.provenance
    chosen = job.options | {"max_sentences": job.corpus_options.get("max_sentences") or ""}
    if job.dtype == "float32":
        chosen.pop("rescore", None)
    seconds = job.finished_at - job.started_at if job.started_at and job.finished_at else None
    return {
        "job": job,
        "provenance": stated,
        "dictionaries": stated.dictionaries or job.dictionaries,
        "poor_fits": [one.layer for one in stated.dictionaries if one.fits_poorly],
        "method": method_of(job) if job.is_run and job.is_done else [("Precision", job.dtype)],
        "source": stated.source,
        "notes": stated.notes or stated.source.notes,
        "options": [(label_of(name), value) for name, value in chosen.items() if value != ""],
        "seconds": seconds.total_seconds() if seconds and job.is_done else None,
        "setbacks": job.steps.exclude(error="")[:10],
    }
