"""Saying where an imported run's model or dictionaries are."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from annotate.accounts.access import admins
from annotate.runs.locating import move_dictionaries, move_model
from annotate.runs.models import Job
from annotate.web.forms import valid_data
from annotate.web.reveals import reveals_nothing
from mining.errors import UserError


class LocalModelForm(forms.Form):
    local_model = forms.CharField(max_length=500, required=False)
    dictionaries = forms.CharField(max_length=100_000, required=False)


@admins
@require_POST
@reveals_nothing
def model(request: HttpRequest, job_id: int) -> HttpResponse:
    job = get_object_or_404(Job, pk=job_id)
    given = valid_data(LocalModelForm(request.POST))
    try:
        if given["dictionaries"]:
            move_dictionaries(job, given["dictionaries"].splitlines())
            messages.success(request, "Its dictionaries were found, for probes and analyses.")
            return redirect(job)
        if not given["local_model"]:
            raise UserError("Name a folder on the server, or a Hugging Face id.")
        if warning := move_model(job, given["local_model"]):
            messages.warning(request, warning)
        messages.success(request, f"Probes and analyses now use “{job.local_model}”.")
    except UserError as error:
        messages.error(request, str(error))
    return redirect(job)
