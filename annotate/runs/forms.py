"""Forms for adding a corpus and for queueing any kind of job."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from django import forms
from django.conf import settings
from django.forms.boundfield import BoundField
from django.http import QueryDict

from annotate.accounts.models import User
from annotate.runs import corpora
from annotate.runs.dictionaries import too_large
from annotate.runs.models import Corpus, Job, Run
from annotate.runs.option_fields import filled_in, form_fields
from annotate.runs.queueing import DEVICE_MAPS, described_model, queue_job
from mining.catalog import KINDS
from mining.corpus import CorpusOptions, limits
from mining.models.spec import DTYPES

ROOMY_RUN = {"keys_per_layer": "300"}
"""For a run that is meant for studies. It cannot grow later, and more keys cost little to mine."""
_DICTIONARY_FIELDS = ("dictionaries", "dictionary_files", "dictionary_folder")


class _FilesInput(forms.FileInput):
    allow_multiple_selected = True


class _FilesField(forms.FileField):
    def clean(self, data: Any, initial: Any = None) -> list[Any]:
        clean_one = super().clean
        return [clean_one(upload) for upload in data or []]


def _files_input(refusal: str) -> _FilesInput:
    most = settings.DATA_UPLOAD_MAX_NUMBER_FILES
    return _FilesInput(
        {"data-limit": limits.MAX_UPLOAD_BYTES, "data-refusal": refusal, "data-most": most}
    )


class _Sectioned(forms.Form):
    """A form whose rarely needed fields fold away."""

    folded_names: tuple[str, ...] = ()

    def shown(self) -> list[BoundField]:
        return [field for field in self if field.name not in self.folded_names]

    def folded(self) -> list[BoundField]:
        return [field for field in self if field.name in self.folded_names]

    def unfold(self) -> bool:
        changed = (f.value() not in (None, "", False, f.field.initial) for f in self.folded())
        return bool(self.errors) or (not self.is_bound and any(changed))


class CorpusOptionsForm(_Sectioned):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields |= form_fields(CorpusOptions)

    def options(self) -> dict[str, Any]:
        return asdict(CorpusOptions(**filled_in(CorpusOptions, self.cleaned_data)))


class CorpusForm(CorpusOptionsForm):
    folded_names = (*(name for name in CorpusOptions.__annotations__ if name != "split"), "credit")

    uploads = _FilesField(
        label="Files",
        required=False,
        allow_empty_file=True,
        widget=_files_input(corpora.too_large()),
        help_text="Plain text, CSV, TSV, JSON, JSON Lines, Parquet, Arrow, subtitles or CoNLL-U, "
        "compressed or not. "
        f"Up to {limits.MAX_UPLOAD_BYTES / 2**30:g} GB in all.",
    )
    location = forms.CharField(
        label="Or a server path or data set",
        required=False,
        max_length=1000,
        widget=forms.TextInput({"list": "data-sets"}),
        help_text="A file or folder that the workers can read too, wikitext-103, or "
        "hf:owner/name:configuration:split. A data set's first file is downloaded for the preview.",
    )
    name = forms.CharField(required=False, max_length=200, help_text="By default, the file's.")
    holds = forms.ChoiceField(
        label="It holds",
        choices=Corpus.Holds.choices,
        required=False,
        help_text="Facts are subjects and answers, for the analysis of factual recall.",
    )
    credit = forms.CharField(
        required=False, max_length=1000, help_text="Who made it, and under what licence."
    )

    def add(self) -> Corpus:
        data = self.cleaned_data
        return corpora.add_corpus(
            uploads=data["uploads"],
            location=data["location"],
            name=data["name"],
            holds=data["holds"] or Corpus.Holds.TEXT,
            options=self.options(),
            credit=data["credit"],
            keep_unreadable=True,
        )


class JobForm(_Sectioned):
    source_run = forms.ModelChoiceField(
        Run.objects.none(),
        label="Run",
        required=False,
        empty_label="None: mine a model first",
        help_text="With a run, its model and triggers are used, and nothing is mined again.",
    )
    model = forms.CharField(
        required=False,
        max_length=500,
        widget=forms.TextInput({"list": "models", "autocomplete": "off", "spellcheck": "false"}),
        help_text="A Hugging Face id, such as openai-community/gpt2, or a folder on the server.",
    )
    corpus = forms.ModelChoiceField(Corpus.objects.none(), required=False, empty_label=None)
    name = forms.CharField(
        required=False, max_length=200, help_text="By default, the model's and the corpus's."
    )
    max_sentences = forms.IntegerField(
        label="Sentence limit",
        required=False,
        min_value=0,
        max_value=2**53,
        help_text="Read only this many sentences from the start of the corpus.",
    )
    revision = forms.CharField(
        required=False,
        max_length=100,
        help_text="A branch, tag or commit; by default the newest. The job stays on that commit.",
    )
    dtype = forms.ChoiceField(
        label="Precision",
        choices=[(dtype, dtype) for dtype in DTYPES],
        initial=DTYPES[0],
        required=False,
        help_text="bfloat16 is much faster on a GPU.",
    )
    device_map = forms.ChoiceField(
        choices=[("", "One device"), *((name, name) for name in DEVICE_MAPS)],
        required=False,
        help_text="Spreads a model that is too large for one GPU over several. Untested.",
    )
    allow_pickle = forms.BooleanField(
        label="Allow pickled weights",
        required=False,
        help_text="They can run code on the workers. Allow them only from a source you trust.",
    )
    dictionaries = forms.CharField(
        label="Folders on the server or Hugging Face ids, one a line",
        required=False,
        max_length=100_000,
        widget=forms.Textarea({"rows": 2, "spellcheck": "false"}),
        help_text="Such as EleutherAI/sae-pythia-70m-32k/layers.3.mlp. Each holds one dictionary, "
        "or one for each layer: sparsify, SAELens, Gemma Scope or circuit-tracer.",
    )
    dictionary_files = _FilesField(
        label="Or upload one",
        required=False,
        allow_empty_file=True,
        widget=_files_input(too_large()),
        help_text="Its weights and settings, or a zip of its folder.",
    )
    dictionary_folder = forms.CharField(
        label="The folder that the files came from",
        required=False,
        max_length=200,
        help_text="Only for loose files of sparsify or Gemma Scope, which record what they read in "
        "its name: layers.3.mlp, or gemma-scope-2b-pt-res/layer_12.",
    )

    def __init__(
        self,
        kind: str,
        data: QueryDict | None = None,
        initial: Mapping[str, Any] | None = None,
        files: Any = None,
    ) -> None:
        super().__init__(data, files, initial=dict(initial or {}))
        self.kind = KINDS[kind]
        options = form_fields(self.kind.options)
        self.fields |= options
        self.defaults = ROOMY_RUN if kind == "mine" else {}
        for name, default in self.defaults.items():
            options[name].initial = default
        self.order_fields(["source_run", "model", "corpus", *options])
        rare = ("keys", "seed", "sign", "name", "max_sentences", "revision", "dtype", "device_map")
        self.folded_names = (*rare, "rescore", "allow_pickle")

        corpus: Any = self.fields["corpus"]
        corpus.queryset = Corpus.objects.filter(holds=self.kind.reads, archived=False, problem="")
        if self.kind.reads == "facts":
            corpus.label, corpus.empty_label = "Facts", corpora.SHIPPED_FACTS
            corpus.queryset = corpus.queryset.exclude(name=corpora.SHIPPED_FACTS)
            del self.fields["max_sentences"]
        if self.kind.reuses_triggers:
            source_run: Any = self.fields["source_run"]
            source_run.queryset = Run.objects.filter(archived=False).exclude(state__in=Job.STOPPED)
        else:
            del self.fields["source_run"]
            self.fields["model"].required = True
        if not self.kind.takes_dictionaries:
            for name in _DICTIONARY_FIELDS:
                del self.fields[name]

    def shown(self) -> list[BoundField]:
        return [field for field in super().shown() if field.name not in _DICTIONARY_FIELDS]

    def dictionary_fields(self) -> list[BoundField]:
        return [field for field in self if field.name in _DICTIONARY_FIELDS]

    def has_dictionaries(self) -> bool:
        return any(field.value() for field in self.dictionary_fields())

    def clean_dictionaries(self) -> list[str]:
        text: str = self.cleaned_data["dictionaries"]
        return text.splitlines()

    def lacks_corpus(self) -> bool:
        corpus: Any = self.fields["corpus"]
        return self.kind.reads == "corpus" and not corpus.queryset.exists()

    def known_models(self) -> list[str]:
        used = Job.objects.filter(imported=False).values_list("model", flat=True)[:100]
        usual = ("distilbert/distilgpt2", "openai-community/gpt2", "EleutherAI/pythia-70m")
        return list(dict.fromkeys([*used, *usual, "HuggingFaceTB/SmolLM2-135M"]))

    def queue(self, user: User) -> Job:
        data = self.cleaned_data
        with described_model(data) as model:
            return queue_job(
                self.kind.name,
                model=model,
                corpus=data["corpus"],
                options=self.defaults | filled_in(self.kind.options, data),
                source_run=data.get("source_run"),
                max_sentences=data.get("max_sentences") or 0,
                name=data["name"],
                user=user,
            )
