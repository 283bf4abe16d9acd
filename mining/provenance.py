"""Where a result came from: the header of a run or of an analysis, as one typed record.

A header may come from any file that was ever imported, and release 1 checked only some of its
fields. So a field that is missing, or is not what it should be, reads as its default: "not stated".
"""

from dataclasses import fields
from typing import Annotated, Any, Literal

from pydantic import (
    AliasChoices,
    AliasPath,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
)
from pydantic_core import PydanticUseDefault
from pydantic_core.core_schema import ValidatorFunctionWrapHandler

from mining.experts import LayerExperts
from mining.key_space import FEATURE, KEY
from mining.models.spec import DictionarySpec
from mining.triggers.method import POOR_FIT

_Count = Annotated[int, Field(ge=0)]
_Layers = Annotated[int, Field(ge=0, le=10_000)]


class _Stated(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True, defer_build=True)

    @field_validator("*", mode="wrap")
    @classmethod
    def _or_default(cls, value: Any, check: ValidatorFunctionWrapHandler) -> Any:
        try:
            return check(value)
        except ValidationError:
            raise PydanticUseDefault from None


class Source(_Stated):
    """What was read: a corpus, or a set of facts."""

    hash: str = ""
    documents: _Count | None = None
    sentences: _Count | None = None
    conversations: _Count = 0
    """How many of the `sentences` are conversations."""
    stopped_early: bool = False
    """A limit on sentences stopped it before the corpus's end."""
    skipped_files: _Count = 0
    malformed_rows: _Count = 0
    headings: _Count = 0
    title_lines: _Count = 0
    boilerplate_lines: _Count = 0
    notes: list[str] = []


class UsedDictionary(_Stated):
    """A sparse dictionary whose features stand in for one layer's keys."""

    name: str = ""
    """A path, or a Hugging Face id and a path in that repository."""
    revision: str = ""
    digest: str = ""
    """Of its content: its weights and what its settings make of them."""
    format: str = ""
    layer: _Layers = 0
    site: str = ""
    """What it reads, by its own name for that."""
    transcoder: bool = False
    activation: str = ""
    features: _Count = 0

    # Only a finished run has the rest.
    explained_variance: float | None = None
    mean_active: float | None = None
    """Features that are active on a prefix."""
    measured_on: _Count = 0
    """Prefixes: a weighted sample of the corpus's, or all of a small one's."""

    @property
    def fit(self) -> str:
        if self.explained_variance is None or self.mean_active is None:
            return ""
        return (
            f"explained variance {self.explained_variance:.2f}, with {self.mean_active:,.1f} "
            f"features active on a prefix, from {self.measured_on:,} prefixes"
        )

    @property
    def fits_poorly(self) -> bool:
        return self.explained_variance is not None and self.explained_variance < POOR_FIT


def _layer_experts(stated: Any) -> Any:
    if not isinstance(stated, dict):
        return stated
    numbers: list[Any] = [stated.get(item.name) for item in fields(LayerExperts)]
    return LayerExperts(*numbers) if all(type(each) is int for each in numbers) else stated


class Provenance(_Stated):
    model: str = ""
    revision: str = ""
    weights_fingerprint: str = ""
    dtype: str = ""
    layers: _Layers = Field(0, validation_alias=AliasChoices("layer_count", "layers"))
    options: dict[str, Any] = {}
    source: Source = Field(
        default_factory=Source, validation_alias=AliasChoices("corpus", "source")
    )
    notes: list[str] = []
    versions: dict[str, str] = {}
    dictionaries: list[UsedDictionary] = []

    # Only a run has the rest.
    sentences: _Count | None = None
    prefixes: _Count | None = None
    cut_sentences: _Count = 0
    cut_tokens: _Count = 0
    tokenless_sentences: _Count = 0
    long_records: _Count = 0
    windows: _Count = 0
    """Those that the long records, or conversations, ran as."""
    lost_turns: _Count = 0
    rendering: Literal["", "template", "plain"] = ""
    """Of conversations: by the model's chat template, or as `role: content`."""
    split: str = Field("", validation_alias=AliasPath("corpus_options", "split"))
    named_keys: str = Field("", validation_alias=AliasPath("options", "keys"))
    """The keys that were asked for by name, in place of a sample."""
    keys_per_layer: str = Field("", validation_alias=AliasPath("options", "keys_per_layer"))
    scored_in: str = ""
    """float32 only if it scored every key's triggers. `dtype` is that of the scan."""
    sign: Literal["positive", "negative"] = "positive"
    seed: _Count | None = None
    ranking: str = ""
    hook_point: str = ""
    experts: list[Annotated[LayerExperts, BeforeValidator(_layer_experts)]] = []
    """Of the layers whose keys are those of a mixture of experts."""
    start_token: str | None = ""
    """None if the sentences ran with no start token, and empty if the header does not say."""
    start_token_id: _Count | None = None

    @property
    def dictionary_specs(self) -> tuple[DictionarySpec, ...]:
        return tuple(
            DictionarySpec(d.name, d.revision, d.digest, d.layer) for d in self.dictionaries
        )

    @property
    def unit_kind(self) -> str:
        """What its units are called."""
        return FEATURE if self.dictionaries else KEY

    @property
    def unit(self) -> str:
        return unit_of(self.split, self.sentences, self.source.conversations)


def unit_of(split: str, texts: int | None, conversations: int) -> str:
    """What a corpus's texts are called."""
    if conversations:
        return "conversation" if conversations == texts else "text"
    return "record" if split == "records" else "sentence"
