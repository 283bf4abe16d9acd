"""A study's design: all that a replication needs, and nothing of its keys, people or answers."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import IO, Any

from django.db.models import Count
from rest_framework import serializers

from annotate.paths import FIXTURES
from annotate.scheme import Scheme
from annotate.studies.fields import PracticeKeySerializer
from annotate.studies.guidelines import current_guideline, default_guideline
from annotate.studies.models import Study
from annotate.studies.models.study import PATTERN_SETTINGS, SETTINGS
from annotate.studies.practice_keys import checked_practice_key
from annotate.studies.scheme_reading import ITEMS, SchemeSerializer, read_scheme
from annotate.studies.sources import MOST_SOURCES
from annotate.web.serializers import BoundedList, first_fault, unknown_field
from mining.errors import UserError
from mining.json_depth import TooDeep, parse_json

FORMAT, VERSION = "keylore.design", 1
MAX_BYTES = 1_000_000
TEMPLATES = ("paper", "quick", "keys-against-features")

_PRACTICE = ("prefixes", "answer", "explanation", "model_labelled")


class _SettingsSerializer(serializers.ModelSerializer[Study]):
    class Meta:
        model = Study
        fields = SETTINGS
        ref_name = "DesignSettings"


class DesignSerializer(SchemeSerializer):
    format = serializers.ChoiceField([FORMAT])
    version = serializers.ChoiceField([VERSION])
    name = serializers.CharField(max_length=200, allow_blank=True, default="")
    about = serializers.CharField(max_length=500, allow_blank=True, default="")
    sources = serializers.IntegerField(
        min_value=1, max_value=MOST_SOURCES, default=1, help_text="How many runs it compares."
    )
    keys_per_layer = serializers.IntegerField(
        min_value=1, max_value=2**31 - 1, allow_null=True, default=None
    )
    settings = _SettingsSerializer(default=dict)  # type: ignore[arg-type]
    guideline = serializers.CharField(
        allow_blank=True, default="", help_text="Left out, the shipped one."
    )
    practice_keys = BoundedList(
        child=PracticeKeySerializer(),
        max_length=100,
        allow_null=True,
        default=None,
        help_text="Left out, the shipped ones.",
    )


@dataclass(frozen=True)
class Design:
    scheme: Scheme
    name: str = ""
    about: str = ""
    sources: int = 1
    keys_per_layer: int | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    guideline: str = ""
    practice_keys: list[dict[str, Any]] | None = None

    def as_data(self) -> dict[str, Any]:
        own = {name: value for name, value in vars(self).items() if name != "scheme"}
        head = {"format": FORMAT, "version": VERSION, "name": self.name}
        return head | self.scheme.as_data() | own

    def as_json(self) -> str:
        return json.dumps(self.as_data(), ensure_ascii=False, indent=2) + "\n"

    def arguments(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """For `create_study`: what is `given`, and the design's wherever that is silent."""
        own = self.scheme.as_data() | self.settings | {"practice_keys": self.practice_keys}
        # The shipped text is left to follow the scheme, which `given` may change.
        if self.guideline != default_guideline(self.scheme):
            own["guideline"] = self.guideline
        if not given.get("keys"):
            own["keys_per_layer"] = self.keys_per_layer
        if given.get("asks_patterns") is False:
            own = {k: v for k, v in own.items() if k not in (*PATTERN_SETTINGS, "practice_keys")}
        return own | dict(given)


def design_of(study: Study) -> Design:
    """Without its seed, from which a blind rater could work out each task's layer."""
    sampled = study.tasks.filter(key__decoy="").exclude(hand_picked=True).order_by()
    sizes = sampled.values("key__run", "key__layer").annotate(keys=Count("id"))
    return Design(
        scheme=study.scheme,
        name=study.name,
        sources=len(study.runs),
        keys_per_layer=max(sizes.values_list("keys", flat=True), default=None),
        settings={name: getattr(study, name) for name in SETTINGS},
        guideline=current_guideline(study).text,
        practice_keys=[dict(k) for k in study.practice_keys.filter(active=True).values(*_PRACTICE)],
    )


def template(name: str) -> Design:
    with (FIXTURES / "designs" / f"{name}.json").open("rb") as file:
        return read_design_file(file, name)


def read_design_file(file: IO[bytes], name: str) -> Design:
    if len(text := file.read(MAX_BYTES + 1)) > MAX_BYTES:
        raise UserError(f"{name} is over {MAX_BYTES // 10**6} MB, which is too large for a design.")
    return parse_design(text, name)


def parse_design(text: str | bytes, name: str) -> Design:
    try:
        data = parse_json(text, name)
    except TooDeep:
        raise
    except UnicodeError as error:
        raise UserError(f"{name} is not text in UTF-8. Save it in that encoding.") from error
    except ValueError as error:
        raise UserError(f"{name} is not JSON: {error}.") from error
    return read_design(data, name)


def read_design(data: Any, name: str = "The design") -> Design:
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise UserError(f"{name} is not a study’s design. Save one from a study’s Design tab.")
    if data.get("version") != VERSION:
        raise UserError(f"{name} is not of version {VERSION}, the one that this Keylore reads.")
    reader = DesignSerializer(data=data)
    try:
        if not reader.is_valid():
            raise UserError(first_fault(reader.errors, ITEMS | {"practice_keys": "Practice key"}))
        # A misspelt setting would otherwise take its default, and the replication would differ.
        if unknown := unknown_field(reader, data):
            raise UserError(f"There is no field {unknown[:60]!a}.")
        given = dict(reader.validated_data)
        scheme = read_scheme({k: given.pop(k) for k in SchemeSerializer().fields if k in given})
        for key in given["practice_keys"] or ():
            checked_practice_key(scheme, key["prefixes"], key["answer"])
    except UserError as error:
        raise UserError(f"{name} cannot be used. {error}") from error
    return Design(scheme, **{k: v for k, v in given.items() if k not in ("format", "version")})
