"""A study, its raters, its guideline and its practice keys. A blind rater may read all of it."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, viewsets
from rest_framework.decorators import action
from rest_framework.permissions import BasePermission
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.accounts.access import Researchers, ResearchersReadAdminsWrite, person
from annotate.runs.models import Run
from annotate.studies import blinding, designs, guidelines, members, practice_keys, setup
from annotate.studies.api import serializers as shapes
from annotate.studies.fields import PracticeKeySerializer
from annotate.studies.models import Guideline, Member, PracticeKey, Study
from annotate.studies.progress import study_progress
from annotate.studies.scheme_changes import change_scheme
from annotate.studies.shared_keys import drawing_on
from annotate.web.reveals import reveals_nothing
from annotate.web.serializers import validated
from mining.errors import UserError


class StudyFilter(filters.FilterSet):  # type: ignore[misc]
    run = filters.ModelChoiceFilter(queryset=Run.objects.all(), method="of_run")

    class Meta:
        model = Study
        fields = ["run", "state", "archived"]

    def of_run(self, studies: QuerySet[Study], name: str, run: Run) -> QuerySet[Study]:
        return studies.filter(drawing_on([run]))


@reveals_nothing
class Studies(mixins.ListModelMixin, mixins.RetrieveModelMixin, viewsets.GenericViewSet[Study]):
    queryset = Study.objects.select_related("run")
    serializer_class = shapes.StudySerializer
    permission_classes = [ResearchersReadAdminsWrite]
    lookup_value_converter = "int"
    filterset_class = StudyFilter
    lookup_url_kwarg = "study_id"

    @extend_schema(request=shapes.NewStudySerializer, responses={201: shapes.StudySerializer})
    def create(self, request: Request) -> Response:
        """Make a study from a run that has finished. Only `run` is required."""
        data = validated(shapes.NewStudySerializer, request)
        if "template" in data and "design" in data:
            raise UserError("Give a template or a design, not both.")
        if "template" in data:
            data = designs.template(data.pop("template")).arguments(data)
        if "design" in data:
            data = designs.read_design(data.pop("design")).arguments(data)
        study = setup.create_study(**data, by=person(request))
        return Response(self.get_serializer(study).data, status=201)

    def partial_update(self, request: Request, study_id: int) -> Response:
        """Change settings, rename or archive the study, or pause, close or reopen it."""
        changes = validated(shapes.StudySerializer, request, partial=True)
        study = setup.change_settings(self.get_object(), person(request), **changes)
        return Response(self.get_serializer(study).data)

    @extend_schema(request=shapes.MoreKeysSerializer, responses={201: shapes.KeysAddedSerializer})
    @action(["POST"], detail=True)
    @reveals_nothing
    def keys(self, request: Request, study_id: int) -> Response:
        """Add more of the run's keys, with their share of decoys. Nothing is mined."""
        study, data = self.get_object(), validated(shapes.MoreKeysSerializer, request)
        added = setup.add_keys(study, **data, by=person(request))
        return Response({"added": added}, status=201)

    @extend_schema(responses=designs.DesignSerializer)
    @action(["GET"], detail=True)
    @reveals_nothing
    def design(self, request: Request, study_id: int) -> Response:
        """Its settings, scheme, guideline and practice keys, to make another study from."""
        return Response(designs.design_of(self.get_object()).as_data())

    @extend_schema(request=shapes.StudySchemeSerializer, responses=shapes.StudySchemeSerializer)
    @action(["GET", "PATCH"], detail=True)
    @reveals_nothing
    def scheme(self, request: Request, study_id: int) -> Response:
        """Its bases and questions. Once there is an answer, only their wording can change."""
        study = self.get_object()
        if request.method == "PATCH":
            data = validated(shapes.StudySchemeSerializer, request)
            study = change_scheme(study, data, data.pop("replaces", None), person(request))
        return Response(study.scheme.as_data() | {"wording_version": study.scheme.wording_version})

    @extend_schema(responses=shapes.StudyProgressSerializer)
    @action(["GET"], detail=True)
    @reveals_nothing
    def progress(self, request: Request, study_id: int) -> Response:
        return Response(shapes.StudyProgressSerializer(study_progress(self.get_object())).data)

    @extend_schema(request=None, responses={204: None})
    @action(["POST"], detail=True, permission_classes=[Researchers])
    @reveals_nothing
    def unblind(self, request: Request, study_id: int) -> Response:
        """Give up being blind in this study, for good. Your later labels will not count."""
        blinding.unblind(person(request), [self.get_object()])
        return Response(status=204)


class StudyPart(mixins.ListModelMixin, viewsets.GenericViewSet[Any]):
    """Rows of `queryset` that belong to the study in the address."""

    permission_classes: Sequence[type[BasePermission]] = [ResearchersReadAdminsWrite]
    lookup_value_converter = "int"

    @cached_property
    def study(self) -> Study:
        return get_object_or_404(Study, pk=self.kwargs["study_id"])

    def filter_queryset(self, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return super().filter_queryset(queryset.filter(study=self.study))

    def created(self, made: Any) -> Response:
        return Response(self.get_serializer(made).data, status=201)


@reveals_nothing
class Members(mixins.DestroyModelMixin, StudyPart):
    """A study's raters. Removing one keeps their answers."""

    queryset = Member.objects.select_related("user")
    serializer_class = shapes.MemberSerializer
    filterset_fields = ["active"]

    def create(self, request: Request, study_id: int) -> Response:
        user = validated(shapes.MemberSerializer, request)["user"]
        return self.created(members.add_members(self.study, [user], person(request))[0])

    def perform_destroy(self, instance: Member) -> None:
        members.remove_member(instance, person(self.request))


@reveals_nothing
class Guidelines(StudyPart):
    """The versions of a study's guideline, the current one first."""

    queryset = Guideline.objects.all()
    serializer_class = shapes.GuidelineVersionSerializer
    filterset_fields = ["version"]

    def create(self, request: Request, study_id: int) -> Response:
        data = validated(shapes.GuidelineVersionSerializer, request)
        return self.created(guidelines.save_guideline(self.study, **data, by=person(request)))


@reveals_nothing
class PracticeKeys(mixins.DestroyModelMixin, StudyPart):
    """A study's practice keys. Deleting one retires it."""

    queryset = PracticeKey.objects.all()
    serializer_class = PracticeKeySerializer
    filterset_fields = ["active"]

    def create(self, request: Request, study_id: int) -> Response:
        data = validated(PracticeKeySerializer, request)
        return self.created(practice_keys.add_practice_key(self.study, **data, by=person(request)))

    def perform_destroy(self, instance: PracticeKey) -> None:
        practice_keys.retire_practice_key(instance, person(self.request))
