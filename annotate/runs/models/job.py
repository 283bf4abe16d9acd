"""Long work for the workers: a mining run or an analysis."""

from dataclasses import asdict
from pathlib import Path
from typing import Any, ClassVar, Self

from django.conf import settings
from django.db import models
from django.urls import reverse

from annotate.runs.models.corpus import Corpus
from annotate.runs.models.importing import WholeOnly
from annotate.storage import files
from mining.catalog import KINDS, Kind
from mining.key_space import KEY, KeySpace, units_of, weights_of
from mining.models.spec import DictionarySpec, ModelSpec
from mining.provenance import Provenance


class Job(models.Model):
    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"
        CANCELLED = "cancelled"

    ACTIVE = (State.QUEUED, State.RUNNING)
    STOPPED = (State.FAILED, State.CANCELLED)

    kind = models.CharField(max_length=32)
    """A name in `mining.catalog.KINDS`."""
    name = models.CharField(max_length=200)
    model = models.CharField(max_length=500)
    revision = models.CharField(max_length=100, blank=True)
    weights = models.CharField(max_length=601, default="", editable=False, db_index=True)
    """With `unit` and `sign`, its key space. `save` works them out."""
    unit = models.CharField(max_length=200, default=KEY, editable=False)
    sign = models.CharField(max_length=8, default="positive", editable=False)
    fingerprint = models.TextField(default="", db_default="", editable=False)
    """Of the weights themselves, wherever they lie, as its result states it."""
    local_model = models.CharField(max_length=500, blank=True)
    local_revision = models.CharField(max_length=100, blank=True)
    """Where the same weights are on this machine, for a run that was mined on another."""
    dtype = models.CharField(max_length=16, default="float32")
    device_map = models.CharField(max_length=32, blank=True)
    allow_pickle = models.BooleanField(default=False)
    dictionaries = models.JSONField(default=list, db_default=[])
    """The fields of each `DictionarySpec`, as it is on this machine. An upload has its name in the
    file store, and `stored`. An imported job has none until someone says where they are."""
    layers = models.PositiveIntegerField(default=0)
    corpus = models.ForeignKey(Corpus, models.PROTECT, null=True, related_name="jobs")
    corpus_options = models.JSONField(default=dict)
    """The corpus's options as they were when the job was queued."""
    source_run = models.ForeignKey("Run", models.PROTECT, null=True, related_name="analyses")
    """The run whose triggers an analysis reuses."""
    options = models.JSONField(default=dict)
    imported = models.BooleanField(default=False)
    """It came from a file, so nobody here has checked the model that it names."""
    priority = models.IntegerField(default=0)
    """Workers take the highest first, and among equals the oldest."""
    state = models.CharField(max_length=16, choices=State, default=State.QUEUED, db_index=True)
    error = models.TextField(blank=True)
    header = models.JSONField(default=dict)
    """As in the result's file, and unchecked: read it through `provenance`."""
    result = models.FileField(max_length=300, blank=True)
    """A trigger store, or an analysis's JSON."""
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True)
    created_at = models.DateTimeField(auto_now_add=True)
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)
    archived = models.BooleanField(default=False)
    importing = models.BooleanField(default=False, editable=False)

    objects: ClassVar[WholeOnly[Self]] = WholeOnly()

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.name

    def save(self, *args: Any, **kwargs: Any) -> None:
        self.weights = weights_of(self.model, self.revision)
        self.unit = units_of(one.digest for one in self.dictionary_specs)
        self.sign = self.source_run.sign if self.source_run else self._stated_sign()
        self.fingerprint = self.provenance.weights_fingerprint
        super().save(*args, **kwargs)

    def get_absolute_url(self) -> str:
        return reverse("runs:detail" if self.is_run else "runs:job", args=[self.pk])

    @property
    def about(self) -> Kind:
        return KINDS[self.kind]

    @property
    def provenance(self) -> Provenance:
        return Provenance.model_validate(self.header)

    @property
    def key_space(self) -> KeySpace:
        return KeySpace(self.weights, self.unit, self.sign)

    @property
    def unit_name(self) -> str:
        """Either “key” or “feature”. Above `mining`, only words depend on it."""
        return self.unit.partition(":")[0]

    @property
    def is_run(self) -> bool:
        return self.kind == "mine"

    @property
    def is_active(self) -> bool:
        return self.state in self.ACTIVE

    @property
    def is_stopped(self) -> bool:
        return self.state in self.STOPPED

    @property
    def is_done(self) -> bool:
        return self.state == self.State.DONE

    def spec(self, device: str = "auto") -> ModelSpec:
        return ModelSpec(
            self.local_model or self.model,
            revision=(self.local_revision if self.local_model else self.revision) or None,
            dtype=self.dtype,
            device=device,
            device_map=self.device_map or None,
            allow_pickle=self.allow_pickle,
            dictionaries=self.dictionary_specs,
        )

    @property
    def dictionary_specs(self) -> tuple[DictionarySpec, ...]:
        return tuple(map(_dictionary_spec, self.dictionaries)) or self.provenance.dictionary_specs

    def _stated_sign(self) -> str:
        """A job has only its options until it ends, and an imported one may have only a header."""
        stated = (self.provenance.sign, Provenance.model_validate(self.options).sign)
        return "negative" if "negative" in stated else "positive"


def dictionary_row(spec: DictionarySpec) -> dict[str, Any]:
    """An entry of `Job.dictionaries`. Each host may mount the file store somewhere else."""
    if Path(spec.name).is_relative_to(files.path_of(files.DICTIONARIES)):
        return asdict(spec) | {"name": files.name_of(Path(spec.name)), "stored": True}
    return asdict(spec)


def _dictionary_spec(row: dict[str, Any]) -> DictionarySpec:
    name = str(files.path_of(row["name"])) if row.get("stored") else row["name"]
    return DictionarySpec(name, row["revision"], row["digest"], row["layer"])


class _Runs(WholeOnly["Run"]):
    def get_queryset(self) -> models.QuerySet["Run"]:
        return super().get_queryset().filter(kind="mine")


class Run(Job):
    """A mining job."""

    objects: ClassVar[_Runs] = _Runs()

    class Meta:
        proxy = True

    @property
    def drawing_studies(self) -> list[Any]:
        """Those made from it, and then those that it is mixed into."""
        mixed = self.mixed_into.filter(study__importing=False).select_related("study")
        return [*self.studies.all(), *(each.study for each in mixed)]
