"""Runs, other jobs and workers in the API."""

from typing import Any

from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import generics, serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.accounts.access import ResearchersReadAdminsWrite, person
from annotate.runs import control, overview
from annotate.runs.dictionaries import MOST_NAMED
from annotate.runs.locating import move_dictionaries, move_model
from annotate.runs.models import Corpus, Job, Queue, Run
from annotate.runs.option_fields import serializer_fields
from annotate.runs.progress import progress_of
from annotate.runs.queueing import DEVICE_MAPS, described_model, queue_job
from annotate.web.reveals import reveals_nothing
from annotate.web.serializers import BoundedList, validated
from mining.catalog import KINDS, MiningOptions
from mining.models.spec import DTYPES


class JobProgressSerializer(serializers.Serializer[Any]):
    stage = serializers.CharField()
    unit = serializers.CharField()
    units_done = serializers.IntegerField()
    units = serializers.IntegerField(help_text="0 until the job has been cut into shards.")
    shards_done = serializers.IntegerField()
    shards = serializers.IntegerField()
    rate = serializers.FloatField(allow_null=True, help_text="Units a second.")
    seconds_left = serializers.FloatField(allow_null=True)
    no_worker = serializers.BooleanField(help_text="Start one with `keylore worker`.")


class JobSerializer(serializers.ModelSerializer[Job]):
    progress = serializers.SerializerMethodField(help_text="Null once the job is done.")

    class Meta:
        model = Job
        fields = [
            *("id", "kind", "name", "state", "error", "progress", "model", "revision", "dtype"),
            *("device_map", "allow_pickle", "layers", "corpus", "corpus_options", "source_run"),
            *("options", "priority", "header", "imported", "local_model", "archived"),
            *("unit", "dictionaries"),
            *("created_at", "started_at", "finished_at"),
        ]

    @extend_schema_field(JobProgressSerializer(allow_null=True))
    def get_progress(self, job: Job) -> Any:
        return None if job.is_done else JobProgressSerializer(progress_of(job)).data


class MiningOptionsSerializer(serializers.Serializer[Any]):
    options: type[Any] = MiningOptions

    def get_fields(self) -> dict[str, Any]:
        return serializer_fields(self.options)

    def to_internal_value(self, data: Any) -> Any:
        # A misspelt option must not quietly cost hours of mining with the default.
        if isinstance(data, dict) and set(data) - set(self.fields):
            known = f"The options are: {', '.join(self.fields)}."
            raise serializers.ValidationError({"non_field_errors": [f"Unknown option. {known}"]})
        return super().to_internal_value(data)


def _reference(rows: Any, help_text: str) -> Any:
    number = serializers.IntegerField(min_value=1, max_value=2**63 - 1)
    return serializers.PrimaryKeyRelatedField(
        queryset=rows, pk_field=number, required=False, allow_null=True, help_text=help_text
    )


def _dictionaries(help_text: str) -> BoundedList:
    name = serializers.CharField(max_length=1000)
    return BoundedList(child=name, max_length=MOST_NAMED, required=False, help_text=help_text)


class _Queue(serializers.Serializer[Any]):
    model = serializers.CharField(
        max_length=500, required=False, help_text="A Hugging Face id, or a folder on the server."
    )
    corpus = _reference(Corpus.objects.all(), "For factual recall, by default the shipped facts.")
    name = serializers.CharField(max_length=200, default="", allow_blank=True)
    max_sentences = serializers.IntegerField(min_value=0, max_value=2**53, default=0)
    revision = serializers.CharField(max_length=100, required=False, allow_blank=True)
    dtype = serializers.ChoiceField(DTYPES, required=False)
    device_map = serializers.ChoiceField(DEVICE_MAPS, required=False)
    allow_pickle = serializers.BooleanField(default=False)
    dictionaries = _dictionaries("To mine features: folders on the server, or Hugging Face ids.")
    dictionary_files = serializers.ListField(
        child=serializers.FileField(allow_empty_file=True),
        required=False,
        help_text="As multipart form data: a dictionary's files, or a zip of its folder.",
    )
    dictionary_folder = serializers.CharField(
        max_length=200, required=False, help_text="The folder that loose files came from."
    )


class QueueRunSerializer(_Queue):
    options = MiningOptionsSerializer(required=False)


class QueueSerializer(_Queue):
    kind = serializers.ChoiceField(list(KINDS))
    source_run = _reference(Run.objects.all(), "A run to read, in place of a model and a corpus.")
    options = serializers.DictField(
        required=False, help_text="As the command's flags, with _ for -."
    )

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        reader = MiningOptionsSerializer(data=attrs.get("options", {}))
        reader.options = KINDS[attrs["kind"]].options
        if not reader.is_valid():
            raise serializers.ValidationError({"options": reader.errors})
        return attrs | {"options": reader.validated_data}


def queue_from(request: Request, data: dict[str, Any]) -> Job:
    """Queue what a `QueueSerializer` has checked."""
    with described_model(data) as model:
        return queue_job(
            data.get("kind", "mine"),
            model=model,
            corpus=data.get("corpus"),
            options=data.get("options"),
            source_run=data.get("source_run"),
            max_sentences=data["max_sentences"],
            name=data["name"],
            user=person(request),
        )


def _control(name: str) -> Any:
    """The route that does one of `control.ACTIONS`."""

    def act(self: "Jobs", request: Request, pk: str) -> Response:
        control.ACTIONS[name](self.get_object())
        return Response(JobSerializer(self.get_object()).data)

    act.__name__, act.__doc__ = name.replace("-", "_"), control.ACTIONS[name].__doc__
    route = action(["post"], detail=True, url_path=name, url_name=name)(reveals_nothing(act))
    return extend_schema(request=None)(route)


class ChangeJobSerializer(serializers.Serializer[Any]):
    name = serializers.CharField(max_length=200, required=False)
    archived = serializers.BooleanField(required=False)
    local_model = serializers.CharField(
        max_length=500, required=False, help_text="Where an imported job's model is on the server."
    )
    dictionaries = _dictionaries("Where its dictionaries are: folders, or Hugging Face ids.")


class _Changeable(viewsets.ReadOnlyModelViewSet[Job]):
    @extend_schema(request=ChangeJobSerializer, responses=JobSerializer)
    def partial_update(self, request: Request, pk: str) -> Response:
        """Rename it, archive it, restore it, or say where its model is."""
        job, changes = self.get_object(), validated(ChangeJobSerializer, request, partial=True)
        if "local_model" in changes:
            move_model(job, changes["local_model"])
        if "dictionaries" in changes:
            move_dictionaries(job, changes["dictionaries"])
        if "archived" in changes:
            (control.archive if changes["archived"] else control.restore)(job)
        if "name" in changes:
            control.rename(job, changes["name"])
        return Response(JobSerializer(self.get_object()).data)


@reveals_nothing
class Jobs(_Changeable):
    """Mining runs and analyses."""

    queryset = Job.objects.select_related("source_run")
    serializer_class = JobSerializer
    permission_classes = [ResearchersReadAdminsWrite]
    filterset_fields = ["kind", "state", "model", "corpus", "source_run", "archived"]

    cancel = _control("cancel")
    resume = _control("resume")
    retry = _control("retry")
    put_first = _control("put-first")
    archive = _control("archive")
    restore = _control("restore")

    @extend_schema(request=QueueSerializer, responses={201: JobSerializer})
    def create(self, request: Request) -> Response:
        """Queue a job of any kind. The model is checked, and its revision pinned, at once."""
        job = queue_from(request, validated(QueueSerializer, request))
        return Response(JobSerializer(job).data, status=201)


@reveals_nothing
class Runs(_Changeable):
    """Mining runs. A run is also a job with the same id, and is cancelled or resumed as one."""

    queryset = Run.objects.all()
    serializer_class = JobSerializer
    permission_classes = [ResearchersReadAdminsWrite]
    filterset_fields = ["state", "model", "corpus", "archived"]

    @extend_schema(request=QueueRunSerializer, responses={201: JobSerializer})
    def create(self, request: Request) -> Response:
        """Queue a run. The model is checked, and its revision pinned, at once."""
        run = queue_from(request, validated(QueueRunSerializer, request))
        return Response(JobSerializer(run).data, status=201)


class WorkerSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    host = serializers.CharField()
    pid = serializers.IntegerField()
    queue = serializers.ChoiceField(Queue.choices)
    device = serializers.CharField()
    warning = serializers.CharField(help_text="Why its machine's GPU is unused, if it is.")
    alive = serializers.BooleanField()
    last_heartbeat = serializers.DateTimeField()
    job = serializers.IntegerField(source="step.job_id", allow_null=True)
    step = serializers.CharField(allow_null=True)


@reveals_nothing
class Workers(generics.ListAPIView[Any]):
    """The workers that are alive, and those lost in the last hour."""

    serializer_class = WorkerSerializer
    filter_backends = []

    def get_queryset(self) -> Any:
        return overview.worker_states()
