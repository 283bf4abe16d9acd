"""The keys behind a bar, with their shares and everyone's patterns."""

from dataclasses import dataclass
from typing import Any

from rest_framework import serializers

from annotate.reports.labels import Labels, StudyData
from annotate.reports.selection import MIN_DOCUMENTS, SelectionSerializer
from annotate.runs.experts import expert_label
from annotate.runs.models import Key
from annotate.stats.categories import CATEGORIES
from mining.errors import UserError


class KeysQuerySerializer(SelectionSerializer):
    layer = serializers.IntegerField(min_value=0, default=None)
    expert = serializers.CharField(default="", help_text="As a key gives it, such as `expert 3`.")
    category = serializers.ChoiceField(
        CATEGORIES, default=None, help_text="Keys with a prefix in it, the largest share first."
    )
    decoy = serializers.ChoiceField(
        Key.Decoy.choices, default="", help_text="Decoys of this kind, in place of real keys."
    )
    labelled_by = serializers.ListField(
        child=serializers.CharField(), default=list, help_text="Keys that all of these answered."
    )
    flagged = serializers.BooleanField(
        default=False, help_text="Keys with a pattern drawn from fewer than 3 documents."
    )


@dataclass(frozen=True)
class ReportedPattern:
    description: str
    kind: str
    basis: str
    prefixes: int
    documents: int
    few_documents: bool


@dataclass(frozen=True)
class ReportedAnswer:
    rater: str
    patterns: list[ReportedPattern]
    responses: dict[str, Any]


@dataclass(frozen=True)
class ReportedKey:
    task: int
    run: int
    layer: int
    index: int | None
    """None for a decoy."""
    expert: str
    """Empty unless it is of a mixture of experts."""
    shares: dict[str, float]
    """Empty in a study of questions only."""
    disagreement: float | None
    model_labelled: bool
    firing_rate: float | None
    """The share of the corpus's prefixes on which it is active. None for a decoy."""
    hand_picked: bool | None
    """The study took it by name, not in a sample. None if that was not recorded."""
    answers: list[ReportedAnswer]


def find_keys(labels: Labels, query: dict[str, Any]) -> list[int]:
    """The places of the labelled keys that a checked `KeysQuerySerializer` asks for."""
    data = labels.data
    if query["category"] and not data.study.asks_patterns:
        raise UserError("This study asks for no patterns, so its prefixes have no category.")
    raters = set(query["labelled_by"])
    keys = [
        key
        for key, answers in sorted(labels.by_key.items())
        if data.keys[key].decoy == query["decoy"] and raters <= {one.rater for one in answers}
    ]
    if query["layer"] is not None:
        keys = [key for key in keys if data.keys[key].layer == query["layer"]]
    if query["expert"]:
        keys = [key for key in keys if _expert(data, key) == query["expert"]]
    if query["flagged"]:
        keys = [
            key
            for key in keys
            if any(
                data.documents(key, pattern) < MIN_DOCUMENTS
                for label in labels.by_key[key]
                for pattern in label.written
            )
        ]
    if query["category"]:
        share = labels.shares[:, CATEGORIES.index(query["category"])]
        keys = sorted((key for key in keys if share[key]), key=lambda key: -share[key])
    return keys


def _expert(data: StudyData, place: int) -> str:
    key = data.keys[place]
    return expert_label(data.run, key.layer, key.number)


def reported_key(labels: Labels, key: int, model_labelled: bool) -> ReportedKey:
    data = labels.data
    answers = []
    for label in labels.by_key[key]:
        patterns = []
        for written, pattern in zip(label.written, label.patterns, strict=True):
            documents = data.documents(key, written)
            patterns.append(
                ReportedPattern(
                    description=written.description,
                    kind=pattern.kind,
                    basis=written.basis,
                    prefixes=len(written.ranks),
                    documents=documents,
                    few_documents=documents < MIN_DOCUMENTS,
                )
            )
        answers.append(ReportedAnswer(label.rater, patterns, data.responses(label)))
    shares = dict(zip(CATEGORIES, labels.shares[key].tolist(), strict=True))
    return ReportedKey(
        task=data.keys[key].task,
        run=data.keys[key].run,
        layer=data.keys[key].layer,
        index=data.keys[key].number,
        expert=_expert(data, key),
        shares=shares if data.study.asks_patterns else {},
        disagreement=labels.disagreement.get(key) if data.study.asks_patterns else None,
        model_labelled=model_labelled,
        firing_rate=None if data.keys[key].decoy else data.keys[key].firing_rate,
        hand_picked=data.keys[key].hand_picked,
        answers=answers,
    )
