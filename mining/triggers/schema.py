"""What a run file must hold. Unknown fields are allowed, since fields may be added."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from mining.errors import UserError
from mining.records import Activity, DecoyKind, KeyFlag, KeyRecord, Role, Trigger
from mining.storable import checked_json, checked_text
from mining.triggers.storing import VERSION, next_span

PART_FORMAT = "keylore.part"
MOST_LAYERS = MOST_RESERVE = 1000
MOST_LOWER = 100
MOST_PARTS = 10_000
_FLOAT32_MAX = 3.4e38

_Text = Annotated[str, AfterValidator(checked_text)]
_Precision = Literal["float32", "bfloat16", "float16"]
_Whole = Annotated[int, Field(ge=0, lt=2**31)]
_Count = Annotated[int, Field(ge=0, lt=2**32)]
_Number = Annotated[float, Field(ge=-_FLOAT32_MAX, le=_FLOAT32_MAX)]


class _Checked(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False)


class RunHeader(_Checked):
    model: Annotated[_Text, Field(min_length=1, max_length=500)]
    revision: Annotated[_Text, Field(max_length=100)] | None = None
    weights_fingerprint: _Text | None = None
    sentences: _Count
    prefixes: _Count
    layers: Annotated[int, Field(ge=1, le=MOST_LAYERS)] | None = None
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
        checked_json(header)
        return header

    def check_counts(self, keys: int, decoys: int) -> None:
        if not keys:
            raise UserError("it has no keys.")
        if keys < self.key_count or decoys < self.decoy_count:
            raise UserError(
                f"it has {keys:,} keys and {decoys:,} decoys, and its header promises "
                f"{self.key_count:,} and {self.decoy_count:,}. It may have been cut short."
            )


class _Dictionary(_Checked):
    model_config = ConfigDict(extra="allow")

    layer: _Whole
    notes: list[_Text] = []


class PartHeader(RunHeader):
    part: Annotated[int, Field(ge=1)]
    parts: Annotated[int, Field(ge=1, le=MOST_PARTS)]
    revision: Annotated[_Text, Field(max_length=100)]
    weights_fingerprint: _Text
    layers: Annotated[int, Field(ge=1, le=MOST_LAYERS)]
    fit: dict[str, Annotated[list[float], Field(min_length=6)]] | None = None
    dictionaries: list[_Dictionary] | None = None

    @model_validator(mode="after")
    def _is_one_of_the_parts(self) -> Self:
        if self.part > self.parts:
            raise ValueError(f"there is no part {self.part} of {self.parts}")
        return self


def checked_header(
    header: dict[str, Any], where: str, format: str, shape: type[RunHeader] = RunHeader
) -> dict[str, Any]:
    """With its defaults filled in. `where` is what messages call it."""
    if header.get("format") == PART_FORMAT != format:
        raise UserError(
            f"it is only part {header.get('part')!r:.9}/{header.get('parts')!r:.9} of one. "
            "Merge all the parts first, with “keylore merge”."
        )
    if header.get("format") != format:
        raise UserError(f"{where} does not have “format”: “{format}”.")
    if header.get("version") != VERSION:
        raise UserError(
            f"its version is {header.get('version')!r:.40}, and this Keylore reads version "
            f"{VERSION}. A newer file needs a newer Keylore."
        )
    try:
        return header | shape.model_validate(header).model_dump(exclude_none=True)
    except ValidationError as error:
        raise explained(where, error) from error


def explained(where: str, error: ValidationError) -> UserError:
    first = error.errors()[0]
    place = ".".join(str(step) for step in first["loc"])
    reason = first["msg"].removeprefix("Value error, ").removesuffix(".")
    return UserError(f"{where}{f', {place}' if place else ''}: {reason}.")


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
    role: Role = ""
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
    layer: Annotated[int, Field(ge=0, lt=MOST_LAYERS)]
    index: _Whole | None = None
    decoy: DecoyKind | None = None
    triggers: list[_Trigger]
    reserve: Annotated[list[_Trigger], Field(max_length=MOST_RESERVE)] = []
    lower: Annotated[list[_Trigger], Field(max_length=MOST_LOWER)] = []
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
