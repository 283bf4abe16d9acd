"""Checking what people type into a probe."""

from dataclasses import dataclass
from typing import Any

from mining.errors import UserError
from mining.models.loading import LoadedModel
from mining.storable import checked_text

MAX_TOKENS = 256
"""Someone is waiting, and others wait behind them."""


@dataclass(frozen=True)
class Prompt:
    text: str
    ids: list[int]
    """Without the start token."""
    offsets: list[tuple[int, int]]

    def tokens(self) -> list[dict[str, Any]]:
        """Pieces that join up to the text. A character split over tokens goes with the first."""
        ends = [end for _, end in self.offsets[:-1]] + [len(self.text)]
        return [
            {"id": token, "text": self.text[start:end]}
            for token, start, end in zip(self.ids, [0, *ends], ends, strict=False)
        ]


def read_prompt(model: LoadedModel, text: Any) -> Prompt:
    """The text, stripped and tokenised as a sentence is in mining."""
    if not isinstance(text, str) or not text.strip():
        raise UserError("The text is empty. Type a few words.")
    text = checked_text(text.strip())
    ids, offsets = model.encode(text)
    limit = min(MAX_TOKENS, model.longest_prefix)
    if not ids:
        raise UserError("This model's tokenizer finds no token in the text.")
    if len(ids) > limit:
        raise UserError(f"The text has {len(ids):,} tokens, and the most is {limit}. Shorten it.")
    return Prompt(text, ids, offsets)


def check_whole(name: str, value: Any, low: int, high: int) -> None:
    if type(value) is not int or not low <= value <= high:
        raise UserError(f"“{name}” must be a whole number from {low} to {high}, not {value!r:.40}.")


def check_choice(name: str, value: Any, *choices: str) -> None:
    if value not in choices:
        raise UserError(f"“{name}” must be one of {', '.join(choices)}, not {value!r:.40}.")


def check_key(model: LoadedModel, layer: Any, index: Any) -> None:
    check_whole("layer", layer, 0, len(model.blocks) - 1)
    if layer not in model.units:
        raise UserError(f"There is nothing to probe in layer {layer}.")
    check_whole("index", index, 0, model.units[layer].count - 1)
