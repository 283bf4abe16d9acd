"""Probes in the API."""

from typing import Any

from django.db.models import Model
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from annotate.accounts.access import Researchers, person
from annotate.runs import probes
from annotate.runs.models import Job, Probe, Queue
from annotate.runs.own_keys import probed
from annotate.runs.progress import has_worker
from annotate.web.reveals import AnyRequest, reveals
from annotate.web.serializers import validated

_WAIT_SECONDS = 2
"""Long enough for a warm model's answer, and short enough not to tie up the server's threads."""


class AskSerializer(serializers.Serializer[Any]):
    name = serializers.CharField(max_length=64)
    arguments = serializers.DictField(default=dict)


class ProbeSerializer(serializers.ModelSerializer[Probe]):
    answer = serializers.SerializerMethodField()
    no_worker = serializers.SerializerMethodField()

    class Meta:
        model = Probe
        fields = ["id", "job", "name", "state", "answer", "error", "no_worker"]

    def get_answer(self, probe: Probe) -> dict[str, Any] | None:
        return probes.answer_of(probe)

    def get_no_worker(self, probe: Probe) -> bool:
        return probe.is_open and not has_worker(Queue.PROBES)


def _awaited(probe: Probe) -> Response:
    probe = probes.wait(probe, _WAIT_SECONDS)
    return Response(ProbeSerializer(probe).data, status=202 if probe.is_open else 200)


_RESPONSES = {200: ProbeSerializer, 202: ProbeSerializer}


def _questioned(request: AnyRequest, job_id: int) -> list[Model]:
    assert isinstance(request, Request)
    job, asked = get_object_or_404(Job, pk=job_id), AskSerializer(data=request.data)
    return probed(job, **asked.validated_data) if asked.is_valid() else [job]


def _answered(request: AnyRequest, probe_id: int) -> list[Model]:
    probe = get_object_or_404(Probe, pk=probe_id, asked_by=person(request))
    return probed(probe.job, probe.name, probe.arguments)


class Ask(APIView):
    permission_classes = [Researchers]

    @extend_schema(request=AskSerializer, responses=_RESPONSES)
    @reveals(_questioned)
    def post(self, request: Request, job_id: int) -> Response:
        """Put a short question to the job's model. On 202, get the probe until it has ended."""
        job, asked = get_object_or_404(Job, pk=job_id), validated(AskSerializer, request)
        return _awaited(probes.ask(job, asked["name"], asked["arguments"], person(request)))


class Answer(APIView):
    permission_classes = [Researchers]

    @extend_schema(responses=_RESPONSES)
    @reveals(_answered)
    def get(self, request: Request, probe_id: int) -> Response:
        """A probe of your own from the last 15 minutes, after waiting a moment for its answer."""
        return _awaited(get_object_or_404(Probe, pk=probe_id, asked_by=person(request)))
