"""The depth profile's page, and its button that queues what is missing."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from annotate.accounts.access import admins, person, researchers
from annotate.analyses.profile.figure import profile_figure
from annotate.analyses.profile.gather import (
    Part,
    Profile,
    asked_profiles,
    profiled_studies,
    unlike_parts,
)
from annotate.analyses.profile.measures import LABELS, PARTS
from annotate.analyses.profile.queueing import queue_missing, text_corpora, usual_corpus
from annotate.analyses.profile.weights import find_weights, known_weights
from annotate.figures import render_with_figures
from annotate.runs.models import Corpus, Job
from annotate.runs.progress import progress_of
from annotate.web.forms import valid_data
from annotate.web.reveals import reveals, reveals_nothing
from mining.catalog import KINDS
from mining.errors import UserError


class _QueueForm(forms.Form):
    model = forms.CharField()
    kinds = forms.MultipleChoiceField(
        required=False, choices=[choice for choice in PARTS.items() if choice[0] != LABELS]
    )
    corpus = forms.ModelChoiceField(text_corpora(), required=False)


@require_safe
@researchers
@reveals(profiled_studies)
def profile(request: HttpRequest) -> HttpResponse:
    profiles = asked_profiles(request)
    figure = profile_figure(profiles)
    sections = [_section(each) for each in profiles]
    progress = [row["progress"] for each in sections for row in each["rows"] if row["progress"]]
    context = {
        "known": known_weights(),
        "chosen": [each.weights for each in profiles],
        "sections": sections,
        "unlike": unlike_parts(profiles),
        "corpora": text_corpora(),
        "lacking": sum(part.state != "ready" for each in profiles for part in each.parts),
        "no_worker": any(each.no_worker for each in progress),
    }
    return render_with_figures(
        request, "analyses/profile.html", context, [figure] if figure else []
    )


@require_POST
@admins
@reveals_nothing
def queue(request: HttpRequest) -> HttpResponse:
    asked = valid_data(_QueueForm(request.POST))
    weights = find_weights(asked["model"], known_weights())
    try:
        jobs = queue_missing(weights, person(request), asked["kinds"], asked["corpus"])
    except UserError as error:
        messages.error(request, str(error))
    else:
        names = ", ".join(f"“{job}”" for job in jobs)
        messages.success(request, f"Queued {names}." if jobs else "Nothing was left to queue.")
    back = QueryDict(mutable=True)
    back.setlist("model", request.GET.getlist("model") or [weights.key])
    return redirect(f"{reverse('analyses:profile')}?{back.urlencode()}")


def _section(profile: Profile) -> dict[str, Any]:
    def corpus_for(part: Part) -> Corpus | None:
        reads_text = part.can_queue and KINDS[part.name].reads == "corpus"
        return usual_corpus(profile.weights, part.name) if reads_text else None

    rows = [
        {
            "part": part,
            "corpus": corpus_for(part),
            "progress": progress_of(part.job) if part.job and part.job.is_active else None,
        }
        for part in profile.parts
    ]
    return {
        "weights": profile.weights,
        "rows": rows,
        "missing": sum(part.can_queue and part.state == "missing" for part in profile.parts),
        "run": profile.weights.jobs().filter(kind="mine", state=Job.State.DONE).first(),
    }
