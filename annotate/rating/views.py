"""The page that starts a model rater and shows its jobs, and the page of one job's replies."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from annotate.accounts.access import admins, person, researchers, researchers_read_admins_write
from annotate.rating import jobs
from annotate.rating.api_key import api_key_for, keyed_endpoint
from annotate.rating.forms import TRIAL_KEYS, OrderForm
from annotate.rating.models import RatingJob
from annotate.runs.models import Queue
from annotate.runs.progress import has_worker
from annotate.studies.models import Study
from annotate.studies.revealed import study_results
from annotate.web.forms import errors_on, posted
from annotate.web.paging import page_of
from annotate.web.reveals import reveals, reveals_nothing

_USUAL_KEYS_PER_LAYER = 300


@researchers_read_admins_write
@reveals_nothing
def model_rater(request: HttpRequest, study_id: int) -> HttpResponse:
    """A POST estimates. Only the estimate's own buttons start anything."""
    study = get_object_or_404(Study, pk=study_id)
    rows = list(jobs.jobs_of(study).select_related("member").order_by("-id"))
    form = OrderForm(posted(request), initial=_initial(study, rows))
    context: dict[str, Any] = {"study": study, "form": form, "jobs": rows}
    if form.is_valid():
        with errors_on(form):
            start = request.POST.get("start")
            order = form.order(trial=TRIAL_KEYS) if start == "trial" else form.order()
            if start:
                jobs.start(study, order, person(request))
                return redirect("rating:model-rater", study.pk)
            context |= {"order": order, "keyed": bool(api_key_for(order.endpoint))}
            context |= {"estimate": jobs.estimate(study, order), "trial_keys": TRIAL_KEYS}
    active = [job for job in rows if job.is_active]
    context |= {"active": active, "no_worker": bool(active) and not has_worker(Queue.JOBS)}
    return render(request, "rating/model_rater.html", context)


@admins
@require_POST
@reveals_nothing
def cancel(request: HttpRequest, study_id: int, job_id: int) -> HttpResponse:
    jobs.cancel(get_object_or_404(RatingJob, member__study=study_id, pk=job_id))
    return redirect("rating:model-rater", study_id)


@researchers
@reveals(study_results)
def replies(request: HttpRequest, study_id: int, job_id: int) -> HttpResponse:
    job = get_object_or_404(RatingJob, member__study=study_id, pk=job_id)
    page = page_of(request, job.exchanges.select_related("key"), 20)
    context = {"study": job.member.study, "job": job, "page": page}
    return render(request, "rating/replies.html", context)


def _initial(study: Study, newest_first: list[RatingJob]) -> dict[str, Any]:
    """The last job's settings, less its trial, so that going on takes no typing."""
    if not newest_first:
        wanted = _USUAL_KEYS_PER_LAYER if study.asks_patterns else 0
        return {"endpoint": keyed_endpoint(), "keys_per_layer": wanted}
    last = newest_first[0]
    return {
        **last.options,
        "trial": 0,
        "endpoint": last.endpoint,
        "model": last.model,
        "name": "" if last.name == last.model else last.name,
        "verify": last.work == RatingJob.Work.VERIFY,
    }
