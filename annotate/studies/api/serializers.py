"""The shapes that the API reads and writes for a study."""

from typing import Any

from rest_framework import serializers
from rest_framework_dataclasses.serializers import DataclassSerializer

from annotate.accounts.models import User
from annotate.runs.models import Run
from annotate.studies.designs import TEMPLATES
from annotate.studies.fields import KindField
from annotate.studies.models import Guideline, Member, Study
from annotate.studies.models.study import SETTINGS
from annotate.studies.progress import Progress
from annotate.studies.scheme_reading import BasisSerializer, QuestionSerializer, SchemeSerializer
from annotate.studies.sources import MOST_SOURCES
from annotate.web.serializers import BoundedList


def _number(least: int = 0, **options: Any) -> serializers.IntegerField:
    return serializers.IntegerField(min_value=least, max_value=2**31 - 1, **options)


class SourceSerializer(serializers.Serializer[Any]):
    run = serializers.IntegerField(source="run.pk")
    name = serializers.CharField()
    unit = serializers.CharField(source="run.unit_name", help_text="`key` or `feature`")

    class Meta:
        ref_name = "StudySource"


class StudySerializer(serializers.ModelSerializer[Study]):
    sources = SourceSerializer(many=True, read_only=True, help_text="`run` is the first.")
    basis_rule = serializers.DictField(child=KindField(), read_only=True)
    bases = BasisSerializer(source="scheme.bases", many=True, read_only=True)
    questions = QuestionSerializer(many=True, read_only=True)

    class Meta:
        model = Study
        # No seed: a blind rater could work out each task's layer from it.
        fields = [
            *("id", "name", "run", "state", *SETTINGS, "basis_rule", "created_at", "archived"),
            *("asks_patterns", "bases", "questions", "sources"),
        ]
        read_only_fields = ["run", "created_at", "asks_patterns"]


class KeyChoiceSerializer(serializers.Serializer[Any]):
    keys_per_layer = _number(least=1, required=False, help_text="The size of the sample.")
    layers = BoundedList(child=_number(), required=False, max_length=1000)
    keys = BoundedList(
        child=BoundedList(child=_number(), min_length=2, max_length=2),
        required=False,
        max_length=100_000,
        help_text="Pairs of layer and index, in place of a sample.",
    )

    def validate_keys(self, pairs: list[list[int]]) -> list[tuple[int, int]]:
        return [(layer, index) for layer, index in pairs]


class MoreKeysSerializer(KeyChoiceSerializer):
    run = _number(required=False, help_text="In a mixed study: from this source alone.")


class KeysAddedSerializer(serializers.Serializer[Any]):
    added = serializers.IntegerField()


class NewStudySerializer(KeyChoiceSerializer, SchemeSerializer, serializers.ModelSerializer[Study]):
    run = serializers.PrimaryKeyRelatedField(queryset=Run.objects.all())
    other_runs = BoundedList(
        child=serializers.PrimaryKeyRelatedField(queryset=Run.objects.all()),
        required=False,
        max_length=MOST_SOURCES - 1,
        help_text="For a mixed study: more runs on the same corpus.",
    )
    seed = _number(required=False, help_text="Left out, one is drawn and recorded.")
    members = serializers.PrimaryKeyRelatedField(
        queryset=User.objects.all(), many=True, required=False, help_text="Ids of people."
    )
    basis_rule = serializers.DictField(child=KindField(), required=False)
    template = serializers.ChoiceField(
        TEMPLATES, required=False, help_text="A shipped design. The other fields overrule it."
    )
    design = serializers.JSONField(required=False, help_text="Likewise, a study’s `design/`.")

    class Meta:
        model = Study
        fields = [
            *("run", "name", "keys_per_layer", "layers", "keys", "members", "seed", "basis_rule"),
            *("asks_patterns", "bases", "questions", "other_runs", "template", "design"),
            *SETTINGS,
        ]
        extra_kwargs = {"name": {"required": False}}


class StudySchemeSerializer(SchemeSerializer):
    wording_version = serializers.CharField(read_only=True)
    replaces = serializers.CharField(
        required=False,
        write_only=True,
        help_text="The wording version edited. A stale one gets 409.",
    )


class StudyProgressSerializer(DataclassSerializer[Progress]):
    class Meta:
        dataclass = Progress
        ref_name = "StudyProgress"
        extra_kwargs = {
            "tasks": {"help_text": "Keys and decoys together."},
            "given_up": {"help_text": "Short of answers, because the rest skipped."},
            "short_of_raters": {"help_text": "Tasks that need someone else to join."},
        }


class MemberSerializer(serializers.ModelSerializer[Member]):
    username = serializers.CharField(source="user.username", read_only=True)
    is_model = serializers.BooleanField(source="user.is_model", read_only=True)
    pseudonym = serializers.SerializerMethodField(help_text="Shown to admins only.")

    class Meta:
        model = Member
        fields = ["id", "user", "username", "is_model", "pseudonym", "active", "excluded"]
        read_only_fields = ["active", "excluded"]

    def get_pseudonym(self, member: Member) -> str | None:
        return member.pseudonym if self.context["request"].user.is_admin else None


class GuidelineVersionSerializer(serializers.ModelSerializer[Guideline]):
    replaces = serializers.IntegerField(
        required=False,
        write_only=True,
        help_text="The version edited. A stale one gets 409.",
    )

    class Meta:
        model = Guideline
        fields = ["version", "text", "created_at", "replaces"]
        read_only_fields = ["version", "created_at"]
