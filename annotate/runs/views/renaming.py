"""Renaming a run, an analysis or a corpus."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from annotate.accounts.access import admins
from annotate.runs import control, corpora
from annotate.runs.models import Corpus, Job
from annotate.web.forms import valid_data
from annotate.web.reveals import reveals_nothing


class NameForm(forms.Form):
    name = forms.CharField(max_length=200)


class CorpusNameForm(NameForm):
    credit = forms.CharField(max_length=1000, required=False)


@admins
@require_POST
@reveals_nothing
def job(request: HttpRequest, job_id: int) -> HttpResponse:
    job = get_object_or_404(Job, pk=job_id)
    control.rename(job, **valid_data(NameForm(request.POST)))
    messages.success(request, "The name is saved.")
    return redirect(job)


@admins
@require_POST
@reveals_nothing
def corpus(request: HttpRequest, corpus_id: int) -> HttpResponse:
    corpus = get_object_or_404(Corpus, pk=corpus_id)
    corpora.change_corpus(corpus, **valid_data(CorpusNameForm(request.POST)))
    messages.success(request, "The name and the credit are saved.")
    return redirect(corpus)
