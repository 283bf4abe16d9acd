"""What raters are sent. A study is blind because every field is named here by hand."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.serializers import BooleanField, CharField, IntegerField

from annotate.labelling.api.inputs import RowPatternSerializer, WorkSerializer
from annotate.labelling.verification import rows_to_sort
from annotate.studies.models import Assignment, Verification


class PieceSerializer(serializers.Serializer[Any]):
    text = CharField()
    heat = serializers.FloatField(help_text="From 0 to 1, relative to the row's last token.")


class RowSerializer(serializers.Serializer[Any]):
    row = IntegerField()
    text = CharField()
    last_token = CharField(help_text="The end of `text`.")
    mid_word = BooleanField(help_text="The prefix stops inside a word.")
    role = CharField(help_text="In a conversation, whose turn the last token is in. Else empty.")
    document = IntegerField(
        allow_null=True, help_text="Rows with the same number come from one document."
    )
    next_token = CharField(
        allow_null=True, help_text="Null unless the study shows next tokens and the row has one."
    )
    pieces = PieceSerializer(
        many=True, allow_null=True, help_text="Null unless the study shows heat maps."
    )


class OwnProgressSerializer(serializers.Serializer[Any]):
    answered = IntegerField()
    skipped = IntegerField()
    left = IntegerField(help_text="Tasks that you could take now, with the one in hand.")
    held_by_others = IntegerField(help_text="When none is left: tasks that may yet come free.")
    excluded = serializers.BooleanField(help_text="An admin has taken you out of the figures.")
    practice_done = IntegerField()
    practice_left = IntegerField()
    verified = IntegerField()
    to_verify = IntegerField(help_text="When none is left: keys that you can verify.")


class RulesSerializer(serializers.Serializer[Any]):
    id = IntegerField()
    name = CharField()
    state = CharField(help_text="open, paused or closed")
    selection_aids = BooleanField()
    show_next_tokens = BooleanField()
    verification = BooleanField(help_text="The study has a verification round.")
    basis_rule = serializers.DictField(child=CharField(), help_text="Each basis's kind.")
    asks_patterns = BooleanField(help_text="False in a study of questions only.")
    questions = serializers.JSONField(help_text="As in `POST studies/`.")
    scheme_version = CharField(help_text="Changes with what the bases or the questions mean.")
    wording_version = CharField(help_text="Changes with their wording too.")
    guideline_version = IntegerField()
    unblinded = BooleanField(help_text="You have seen results, so your answers will not count.")


class RaterGuidelineSerializer(serializers.Serializer[Any]):
    version = IntegerField()
    text = CharField(help_text="Markdown")
    html = CharField()


class OwnAnswerSerializer(WorkSerializer):
    submitted_at = serializers.DateTimeField()
    guideline_version = IntegerField()
    shown_next_tokens = BooleanField(
        allow_null=True, help_text="You had been sent next tokens. Null if it was not recorded."
    )
    shown_coefficients = BooleanField(allow_null=True, help_text="Likewise for the heat map.")


class ExpectedPatternSerializer(RowPatternSerializer):
    matched_by = IntegerField(allow_null=True, help_text="Which of your patterns, from 0.")


class FeedbackSerializer(serializers.Serializer[Any]):
    expected = ExpectedPatternSerializer(many=True)
    differing = serializers.ListField(
        child=IntegerField(), help_text="The rows whose category differs between the answers."
    )
    explanation = CharField()
    model_labelled = BooleanField()


class OwnAssignmentSerializer(serializers.Serializer[Any]):
    id = serializers.UUIDField(source="public_id")
    study = IntegerField(source="task.study_id")
    state = CharField(help_text="open, submitted or skipped")
    practice = serializers.SerializerMethodField()
    revision = IntegerField()
    claimed_at = serializers.DateTimeField()

    def get_practice(self, assignment: Assignment) -> bool:
        return assignment.task.practice_id is not None


class SheetSerializer(serializers.Serializer[Any]):
    id = serializers.UUIDField(source="assignment.public_id")
    state = CharField(source="assignment.state", help_text="open, submitted or skipped")
    practice = serializers.SerializerMethodField()
    revision = IntegerField(source="assignment.revision")
    writer = CharField(source="assignment.writer")
    skip_reason = CharField(source="assignment.skip_reason")
    study = RulesSerializer()
    rows = RowSerializer(many=True)
    draft = WorkSerializer(source="assignment.draft", allow_null=True)
    answer = OwnAnswerSerializer(allow_null=True, help_text="Your latest submission.")
    feedback = FeedbackSerializer(allow_null=True, help_text="Once a practice key is answered.")

    def get_practice(self, sheet: Any) -> bool:
        return sheet.assignment.task.practice_id is not None


class NextSerializer(serializers.Serializer[Any]):
    assignment = SheetSerializer(allow_null=True, help_text="Null when there is nothing to do now.")


class ClaimSerializer(NextSerializer):
    progress = OwnProgressSerializer()


class SavedSerializer(serializers.Serializer[Any]):
    revision = IntegerField()


class FinishedSerializer(SavedSerializer):
    feedback = FeedbackSerializer(allow_null=True)
    next = NextSerializer(allow_null=True, help_text="Null unless `claim_next` was set.")


class SortingTaskSerializer(serializers.Serializer[Any]):
    id = serializers.UUIDField(source="public_id")
    descriptions = serializers.SerializerMethodField()
    rows = serializers.SerializerMethodField()
    submitted_at = serializers.DateTimeField(allow_null=True)

    def get_descriptions(self, verification: Verification) -> list[str]:
        return list(verification.annotation.patterns.values_list("description", flat=True))

    @extend_schema_field(RowSerializer(many=True))
    def get_rows(self, verification: Verification) -> Any:
        return RowSerializer(rows_to_sort(verification), many=True).data


class SortingClaimSerializer(serializers.Serializer[Any]):
    verification = SortingTaskSerializer(allow_null=True)
    progress = OwnProgressSerializer()
