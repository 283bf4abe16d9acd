"""The list of studies, and a study's progress and settings."""

from collections import Counter

from django import forms
from django.contrib import messages
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.defaultfilters import pluralize
from django.views.decorators.http import require_POST

from annotate.accounts.access import admins, person, researchers, researchers_read_admins_write
from annotate.runs.models import Job, Key, Run, Trigger
from annotate.studies import blinding, designs, exposure, setup
from annotate.studies.additions import additions
from annotate.studies.forms import KeysForm, NewStudyForm, SettingsForm, StateForm
from annotate.studies.models import Study
from annotate.studies.progress import answer_counts, study_progress
from annotate.studies.source_fields import offer_sources
from annotate.web.forms import Flag, errors_on, one_of, option, posted, valid_data
from annotate.web.paging import page_of
from annotate.web.reveals import reveals_nothing
from mining.errors import UserError

_READY_RUNS = Run.objects.filter(state=Job.State.DONE, archived=False)


@researchers
@reveals_nothing
def studies(request: HttpRequest) -> HttpResponse:
    archived = option(request, "archived", Flag())
    listed = Study.objects.filter(archived=archived).select_related("run")
    example = None if archived else listed.filter(example=True).last()
    page = page_of(request, listed.exclude(pk=example.pk) if example else listed, 20)
    context = {
        "page": page,
        "archived": archived,
        "archive_size": Study.objects.filter(archived=True).count(),
        "rows": [(study, *answer_counts(study)) for study in page],
        "example": example,
        "has_runs": _READY_RUNS.exclude(studies__example=True).exists(),
        "mining": Run.objects.filter(state__in=[Job.State.QUEUED, Job.State.RUNNING]).first(),
    }
    return render(request, "studies/list.html", context)


@admins
@reveals_nothing
def new(request: HttpRequest) -> HttpResponse:
    chosen, start, problem = _starting_point(request)
    form = NewStudyForm(
        None if "design_file" in request.FILES else posted(request),
        runs=_READY_RUNS,
        start=start,
        initial={"run": request.GET.get("run")},
    )
    if form.is_valid():
        with errors_on(form):
            study = setup.create_study(**form.arguments(person(request)), by=person(request))
            messages.success(request, "The study is open.")
            if start.sources > len(study.runs):
                messages.warning(
                    request,
                    f"Its design compares {start.sources} runs, and it has {len(study.runs)}.",
                )
            _warn_of_unblinding(request, study)
            return redirect("studies:detail", study.pk)
    context = {
        "form": form,
        "templates": {name: designs.template(name) for name in designs.TEMPLATES},
        "chosen": chosen,
        "file_problem": problem,
        "asked_run": request.GET.get("run"),
        "has_runs": _READY_RUNS.exists(),
        "seen_runs": exposure.runs_seen_by(person(request)),
    }
    return render(request, "studies/new.html", context)


@researchers
@reveals_nothing
def detail(request: HttpRequest, study_id: int) -> HttpResponse:
    study, user = get_object_or_404(Study, pk=study_id), person(request)
    context = {
        "study": study,
        "progress": study_progress(study),
        "rating": study.members.filter(user=user, active=True).exists(),
        "unblinded": blinding.has_seen(user, study),
    }
    return render(request, "studies/progress.html", context)


@researchers_read_admins_write
@reveals_nothing
def settings(request: HttpRequest, study_id: int) -> HttpResponse:
    study = get_object_or_404(Study, pk=study_id)
    adding = "add_keys" in request.POST
    # The form gets a copy, since it writes what was typed into its instance.
    form = SettingsForm(
        None if adding else posted(request), instance=Study.objects.get(pk=study_id)
    )
    keys_form = KeysForm(request.POST if adding else None)
    offer_sources(keys_form, study, "All alike")
    if form.is_valid():
        with errors_on(form):
            setup.change_settings(study, person(request), **form.cleaned_data)
            messages.success(request, "The settings are saved.")
            return redirect("studies:settings", study.pk)
    if keys_form.is_valid():
        with errors_on(keys_form):
            before = exposure.withheld_counts(study)
            added = setup.add_keys(study, **keys_form.cleaned_data, by=person(request))
            messages.success(request, f"Added {added:,} key{pluralize(added)}.")
            _tell_of_withholding(request, exposure.withheld_counts(study) - before)
            return redirect("studies:settings", study.pk)
    kinds = study.tasks.filter(practice=None).values_list("key__decoy")
    counts = dict(kinds.annotate(Count("id")))
    without_heat = Trigger.objects.filter(
        key__tasks__study=study, rank=0, coefficients__isnull=True
    )
    context = {
        "study": study,
        "form": form,
        "keys_form": keys_form,
        "keys": counts.pop("", 0),
        "decoys": sum(counts.values()),
        "excluded": study.tasks.filter(excluded=True).count(),
        "addition": additions(study).defer("keys").last(),
        "would_know": exposure.would_know_additions(study, person(request)),
        "heat_pending": study.show_coefficients and without_heat.exists(),
        "run_keys": Key.objects.filter(run__in=study.runs, decoy="").count(),
    }
    return render(request, "studies/settings.html", context)


@admins
@require_POST
@reveals_nothing
def set_state(request: HttpRequest, study_id: int) -> HttpResponse:
    study = get_object_or_404(Study, pk=study_id)
    setup.change_settings(study, person(request), **valid_data(StateForm(request.POST)))
    return redirect("studies:detail", study.pk)


@admins
@require_POST
@reveals_nothing
def archive(request: HttpRequest, study_id: int) -> HttpResponse:
    study = get_object_or_404(Study, pk=study_id)
    setup.change_settings(study, person(request), archived="restore" not in request.POST)
    return redirect("studies:detail", study.pk)


def _starting_point(request: HttpRequest) -> tuple[str, designs.Design, str]:
    """The name of the template, if it is one; the design; and what was wrong with a file."""
    name, problem = one_of(request, "template", designs.TEMPLATES), ""
    copied = option(request, "copy", forms.ModelChoiceField(Study.objects.all(), required=False))
    if file := request.FILES.get("design_file"):
        try:
            return "", designs.read_design_file(file, f"“{file.name}”"), ""
        except UserError as error:
            problem = str(error)
    if loaded := request.POST.get("design"):
        return "", designs.parse_design(loaded, "The design"), ""
    if copied:
        return "", designs.design_of(copied), problem
    return name, designs.template(name), problem


def _warn_of_unblinding(request: HttpRequest, study: Study) -> None:
    here = study.unblindings.filter(user__is_active=True)
    if names := here.values_list("user__username", flat=True):
        messages.warning(
            request,
            "Answers will not count from those who have already seen some of these keys: "
            f"{', '.join(sorted(names))}.",
        )


def _tell_of_withholding(request: HttpRequest, counts: Counter[str]) -> None:
    if counts:
        names = ", ".join(f"{name} ({count:,})" for name, count in sorted(counts.items()))
        messages.warning(
            request,
            f"Some of the new tasks are withheld from people who would know them: {names}. "
            "Nobody was unblinded.",
        )
