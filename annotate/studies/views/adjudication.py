"""The queue of disputed keys, and the page for settling one. It saves through the API."""

from dataclasses import asdict

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache

from annotate.accounts.access import researchers
from annotate.studies.disputes import Show, compare, disputes, real_tasks
from annotate.studies.models import Study
from annotate.studies.revealed import study_results
from annotate.web.forms import one_of
from annotate.web.paging import page_of
from annotate.web.reveals import reveals


@researchers
@reveals(study_results)
def queue(request: HttpRequest, study_id: int) -> HttpResponse:
    study = get_object_or_404(Study, pk=study_id)
    show = one_of(request, "show", Show.values)
    page = page_of(request, disputes(study, show))
    context = {"study": study, "page": page, "show": show, "shows": Show.choices}
    return render(request, "studies/disputes.html", context)


@researchers
@reveals(study_results)
def next_key(request: HttpRequest, study_id: int) -> HttpResponse:
    study = get_object_or_404(Study, pk=study_id)
    if waiting := disputes(study):
        return redirect("studies:adjudicate", study.pk, waiting[0].task)
    return redirect("studies:disputes", study.pk)


@researchers
@never_cache
@reveals(study_results)
def key(request: HttpRequest, study_id: int, task_id: int) -> HttpResponse:
    """Not cached, or Back would show it as it was before its answer was saved."""
    study = get_object_or_404(Study, pk=study_id)
    task = get_object_or_404(real_tasks(study), pk=task_id)
    comparison = compare(task)
    final = comparison.final
    context = {
        "study": study,
        "task": task,
        "comparison": comparison,
        "disputed": sum(row.disputed for row in comparison.rows),
        "data": {
            "answers": [asdict(answer) for answer in comparison.answers],
            "patterns": [pattern._asdict() for pattern in final.patterns] if final else [],
            "seen": {"replaces": final and final.id, "latest_answer": comparison.latest_answer},
        },
    }
    return render(request, "studies/adjudicate.html", context)
