"""What the lines of a run file must hold. Unknown fields are allowed, since fields may be added."""

import json
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo, model_validator

from mining.records import Activity, DecoyKind, KeyFlag, KeyRecord, Trigger
from mining.triggers.storing import next_span

_FLOAT32_MAX = 3.4e38


def _storable(text: str) -> str:
    if "\x00" in text:
        raise ValueError("the text holds a NUL character")
    text.encode()  # Half a surrogate pair gets through JSON, and raises a ValueError here.
    return text


_Text = Annotated[str, AfterValidator(_storable)]
_Precision = Literal["float32", "bfloat16", "float16"]
_Whole = Annotated[int, Field(ge=0, lt=2**31)]
_Count = Annotated[int, Field(ge=0, lt=2**32)]
_Number = Annotated[float, Field(ge=-_FLOAT32_MAX, le=_FLOAT32_MAX)]


class _Checked(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False)


class RunHeader(_Checked):
    model: Annotated[_Text, Field(min_length=1, max_length=500)]
    revision: Annotated[_Text, Field(max_length=100)] | None = None
    sentences: _Count
    prefixes: _Count
    layers: Annotated[int, Field(ge=1, le=1000)] | None = None
    dtype: _Precision = "float32"
    scored_in: _Precision | None = None
    sign: Literal["positive", "negative"] = "positive"
    seed: _Whole = 0
    top: Annotated[int, Field(ge=1, le=1000)] = 25
    key_count: _Whole = 0
    decoy_count: _Whole = 0
    corpus: dict[str, Any] = {}
    options: dict[str, Any] = {}
    corpus_options: dict[str, Any] = {}
    notes: list[_Text] = []

    @model_validator(mode="before")
    @classmethod
    def _is_plain_json(cls, header: Any) -> Any:
        """The whole header goes on into a database, the fields that are not named here too."""
        text = json.dumps(header, ensure_ascii=False, allow_nan=False)
        _storable(text.replace("\\\\", "").replace("\\u0000", "\x00"))
        return header


class _Trigger(_Checked):
    prefix: _Text
    token_ids: Annotated[list[_Whole], Field(min_length=1)]
    offsets: list[Annotated[list[_Whole], Field(min_length=2, max_length=2)]]
    coefficient: _Number
    coefficients: list[_Number] | None = None
    next_token: _Text | None
    next_token_id: _Whole | None
    count: Annotated[_Count, Field(ge=1)]
    sentence: Annotated[_Text, Field(min_length=1)]
    sentence_index: _Count
    document: _Text
    document_index: _Count
    partial: bool = False
    scored_in: _Precision | None = None

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        lengths = {len(self.offsets), len(self.coefficients or self.offsets)}
        if lengths != {len(self.token_ids)}:
            raise ValueError("token_ids, offsets and coefficients differ in length")
        if any(not start <= end <= len(self.sentence) for start, end in self.offsets):
            raise ValueError("an offset lies outside the sentence")
        if self.prefix != self.sentence[: self.offsets[-1][1]]:
            raise ValueError("the prefix is not its sentence up to the last offset")
        if (self.next_token is None) != (self.next_token_id is None):
            raise ValueError("next_token and next_token_id must be null together")
        next_span(self.trigger())
        return self

    def trigger(self, usual_precision: str = "float32") -> Trigger:
        offsets = [(start, end) for start, end in self.offsets]
        scored_in = self.scored_in or usual_precision
        return Trigger(**{**vars(self), "offsets": offsets, "scored_in": scored_in})


class _Activity(_Checked):
    active_share: Annotated[float, Field(ge=0, le=1)]
    edges: list[_Number]
    counts: list[_Count]
    sampled: _Count

    @model_validator(mode="after")
    def _has_edges(self) -> Self:
        if len(self.edges) != len(self.counts) + 1:
            raise ValueError("a histogram needs one more edge than it has counts")
        return self


class RunLine(_Checked):
    layer: Annotated[int, Field(ge=0, lt=1000)]
    index: _Whole | None = None
    decoy: DecoyKind | None = None
    triggers: list[_Trigger]
    reserve: Annotated[list[_Trigger], Field(max_length=1000)] = []
    lower: Annotated[list[_Trigger], Field(max_length=100)] = []
    flags: list[KeyFlag] = []
    activity: _Activity | None = None

    @model_validator(mode="after")
    def _fits_the_run(self, info: ValidationInfo) -> Self:
        header = info.context
        assert isinstance(header, RunHeader)
        if (self.index is None) == (self.decoy is None):
            raise ValueError("a line needs either “index” or “decoy”")
        if header.layers is not None and self.layer >= header.layers:
            raise ValueError(f"layer {self.layer} is past the model's {header.layers} layers")
        if len(self.triggers) > header.top:
            raise ValueError(f"it has more triggers than the header's “top” of {header.top}")
        return self

    def record(self, usual_precision: str) -> KeyRecord:
        return KeyRecord(
            layer=self.layer,
            index=self.index,
            triggers=[each.trigger(usual_precision) for each in self.triggers],
            reserve=[each.trigger(usual_precision) for each in self.reserve],
            decoy=self.decoy,
            flags=self.flags,
            activity=Activity(**vars(self.activity)) if self.activity else None,
            lower=[each.trigger(usual_precision) for each in self.lower],
        )
