"""Pages for corpora."""

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from annotate.accounts.access import admins, researchers, researchers_read_admins_write
from annotate.runs import corpora
from annotate.runs.forms import CorpusForm, CorpusOptionsForm
from annotate.runs.models import Corpus
from annotate.web.forms import Flag, errors_on, option, posted
from annotate.web.paging import page_of
from annotate.web.reveals import reveals_nothing


@researchers
@reveals_nothing
def listing(request: HttpRequest) -> HttpResponse:
    archived = option(request, "archived", Flag())
    context = {
        "page": page_of(request, Corpus.objects.filter(archived=archived).defer("preview")),
        "archived": archived,
        "archive_size": Corpus.objects.filter(archived=True).count(),
    }
    return render(request, "runs/corpora.html", context)


@admins
@reveals_nothing
def new(request: HttpRequest) -> HttpResponse:
    form = CorpusForm(posted(request), request.FILES or None, initial=request.GET.dict())
    if form.is_valid():
        with errors_on(form):
            return redirect(form.add())
    context = {"form": form, "allowed_paths": settings.KEYLORE_ALLOWED_PATHS}
    return render(request, "runs/new_corpus.html", context)


@researchers_read_admins_write
@reveals_nothing
def detail(request: HttpRequest, corpus_id: int) -> HttpResponse:
    corpus = get_object_or_404(Corpus, pk=corpus_id)
    form = CorpusOptionsForm(posted(request), initial=corpus.options)
    if form.is_valid():
        with errors_on(form):
            return redirect(corpora.change_corpus(corpus, options=form.options()))
    context = {"corpus": corpus, "form": form, "jobs": corpus.jobs.defer("header")[:20]}
    return render(request, "runs/corpus.html", context)


@admins
@require_POST
@reveals_nothing
def archive(request: HttpRequest, corpus_id: int) -> HttpResponse:
    corpus = get_object_or_404(Corpus, pk=corpus_id)
    corpora.change_corpus(corpus, archived="restore" not in request.POST)
    if corpus.archived:
        messages.success(request, "Archived. Its runs, and the labels on them, are untouched.")
    return redirect(corpus)
