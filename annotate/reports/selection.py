"""Which answers a report is computed from, and under which basis rule."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from django.db import models
from rest_framework import serializers

from annotate.scheme import Scheme
from annotate.studies.fields import KindField
from annotate.studies.models import Study
from annotate.web.serializers import faults_of
from mining.errors import UserError

MIN_DOCUMENTS = 3
"""A pattern drawn from fewer documents may describe those documents, and not the key."""


class Source(models.TextChoices):
    PEOPLE = "people", "Annotators’ answers"
    ADJUDICATED = "adjudicated", "Adjudicated answers where there are any"
    ADJUDICATED_ONLY = "adjudicated_only", "Adjudicated keys only"
    MODELS = "models", "Model raters (model-labelled)"


@dataclass(frozen=True)
class Selection:
    """With no arguments, people's answers as they were given."""

    source: str = Source.PEOPLE.value
    rater: str = ""
    """One pseudonym, or empty for all of the source's raters."""
    rule: dict[str, str] = field(default_factory=dict)
    """Basis → kind, where that differs from the study's rule."""
    many_documents: bool = False
    """Leave out patterns drawn from fewer than 3 documents."""
    layer: int | None = None
    """One layer's keys, or None for all."""
    with_excluded: bool = False
    """As if no rater and no key had been excluded."""
    scheme: Scheme = field(default_factory=Scheme.shipped, compare=False, repr=False)
    """The study's, for the names of its bases."""
    run: int | None = field(default=None, compare=False)
    """In a mixed study, the source that is shown. `StudyData` does the narrowing."""
    source_name: str = field(default="", compare=False)

    @property
    def model_labelled(self) -> bool:
        return self.source == Source.MODELS

    @property
    def role(self) -> str:
        """What one of its raters is called."""
        return "model rater" if self.model_labelled else "annotator"

    def describe(self) -> str:
        if self.rater:
            parts = [self.rater + (" (model-labelled)" if self.model_labelled else " alone")]
        else:
            parts = [str(Source(self.source).label)]
        if self.rule:
            parts.append(describe_rule(self.rule, self.scheme))
        if self.many_documents:
            parts.append(f"only patterns from {MIN_DOCUMENTS} or more documents")
        if self.with_excluded:
            parts.append("with nobody and no key excluded")
        if self.layer is not None:
            parts.append(f"layer {self.layer} only")
        if self.source_name:
            parts.append(f"source “{self.source_name}” only")
        return ", ".join(parts)

    def query(self) -> dict[str, str]:
        """The parameters that ask for it."""
        chosen = {
            "answers": self.rater or ("" if self.source == Source.PEOPLE else self.source),
            "many_documents": "true" if self.many_documents else "",
            "with_excluded": "true" if self.with_excluded else "",
            "layer": "" if self.layer is None else str(self.layer),
            "run": "" if self.run is None else str(self.run),
        }
        return {name: value for name, value in chosen.items() if value} | self.rule


def own_result(study: Study) -> Selection:
    """What a report shows unless it is asked for something else."""
    return Selection(Source.MODELS.value) if study.rated_by_models else Selection()


def describe_rule(rule: Mapping[str, str], scheme: Scheme) -> str:
    return ", ".join(f"{scheme.label(basis).lower()} as {kind}" for basis, kind in rule.items())


class RuleSerializer(serializers.Serializer[Any]):
    """A parameter for each basis, such as `syntax=semantic`."""

    def get_fields(self) -> dict[str, Any]:
        scheme = self.context.get("scheme") or Scheme.shipped()
        return super().get_fields() | {
            basis: KindField(required=False, help_text="The kind that this basis is to set.")
            for basis in scheme.rule
        }


class SourceQuerySerializer(serializers.Serializer[Any]):
    run = serializers.IntegerField(
        min_value=1, default=None, help_text="In a mixed study: which source. Left out, the first."
    )


class CountingSerializer(RuleSerializer, SourceQuerySerializer):
    with_excluded = serializers.BooleanField(
        default=False, help_text="Count as if no rater and no key had been excluded."
    )


class AgreementQuerySerializer(CountingSerializer):
    layer = serializers.IntegerField(
        min_value=0, default=None, help_text="For agreement: this layer’s keys only."
    )


class SelectionSerializer(CountingSerializer):
    answers = serializers.CharField(
        default="",
        help_text=f"One of {', '.join(Source.values)}, or one rater’s pseudonym. Left out, "
        "people or, in the shipped example, models.",
    )
    many_documents = serializers.BooleanField(
        default=False, help_text="Leave out patterns drawn from fewer than 3 documents."
    )


def read_query(
    serializer: type[serializers.Serializer[Any]], query: Any, **context: Any
) -> dict[str, Any]:
    """Check a page's or the API's query."""
    reader = serializer(data=query, context=context)
    if not reader.is_valid():
        name, faults = next(iter(faults_of(reader).items()))
        first = next(iter(faults.values()))[0] if isinstance(faults, dict) else faults[0]
        raise UserError(f"{name}: {first}")
    return dict(reader.validated_data)


def read_source(study: Study, query: Mapping[str, Any]) -> Selection:
    """The study's own result. A mixed study has one for each source."""
    run, name = study.source(read_query(SourceQuerySerializer, query)["run"])
    own = own_result(study)
    return replace(own, run=run.pk, source_name=name) if study.is_mixed else own


def read_rule(study: Study, query: Mapping[str, Any]) -> Selection:
    scheme = study.scheme
    asked = read_query(CountingSerializer, query, scheme=scheme)
    with_excluded = asked.pop("with_excluded")
    del asked["run"]
    turned = {basis: kind for basis, kind in asked.items() if kind != scheme.rule[basis]}
    return replace(
        read_source(study, query), rule=turned, with_excluded=with_excluded, scheme=scheme
    )


def read_selection(study: Study, query: Mapping[str, Any]) -> Selection:
    asked = read_query(SelectionSerializer, query, scheme=study.scheme)
    source, rater = asked["answers"] or own_result(study).source, ""
    if source not in Source.values:
        member = study.members.filter(pseudonym=source).select_related("user").first()
        if member is None:
            raise UserError(
                f"This study has no rater called “{source}”. Give a pseudonym, or one of "
                f"{', '.join(Source.values)}."
            )
        source, rater = (Source.MODELS if member.user.is_model else Source.PEOPLE).value, source
    return replace(
        read_rule(study, query), source=source, rater=rater, many_documents=asked["many_documents"]
    )
