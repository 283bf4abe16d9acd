"""What a dictionary's files say about it, in one form for every format."""

import json
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import asdict, dataclass
from hashlib import sha256
from pathlib import PurePosixPath
from typing import Any, Literal, TypeVar

from mining.errors import UserError
from mining.json_depth import parse_json

T = TypeVar("T")
Activation = Literal["relu", "jumprelu", "gated", "topk", "signed topk", "groupmax"]
Beside = Callable[[str], bytes | None]
"""Reads a file by its path from the folder of the weights. None if there is none."""
Shapes = Mapping[str, tuple[int, ...]]

_IN_LAYER = re.compile(r"(?:[A-Za-z_]\w*\.)+([0-9]{1,4})(?:\.([\w.]+))?")


@dataclass(frozen=True)
class Dictionary:
    """With `u` the normalised input, less the decoder's bias if it `subtracts_bias`, the
    coefficients are `activation(u·encoderᵀ + encoder_bias)`."""

    format: str
    layer: int
    site: str
    """What it reads, by its own name for that."""
    reads: str
    """Within the layer: one of TransformerLens's hooks, or `module:input` or `module:output`."""
    writes: str
    """Like `reads`: what it reconstructs. An autoencoder reads the same."""
    activation: Activation
    tensors: Mapping[str, str]
    """A role → its name in the file, with `ᵀ` after one that is stored transposed."""
    optional: tuple[str, ...] = ()
    """Roles that the file may lack."""
    k: int = 0
    subtracts_bias: bool = False
    normalisation: str = "none"
    input_scale: float = 1.0
    centred: bool = False
    """It was trained on a residual stream whose every vector had its mean taken away."""
    rescales: bool = False
    """Each feature is multiplied by its decoder row's norm, before the largest are chosen."""
    width: int = 0
    features: int = 0
    """With `width`, as its settings state them, or 0."""
    notes: tuple[str, ...] = ()
    """Each goes on from “The dictionary of layer 3”."""

    @property
    def reads_residual_width(self) -> bool:
        """Whether its site is known, with no weights read, to be as wide as the residual."""
        return self.reads.partition(":")[0] in ("", "mlp") or "hook_resid" in self.reads

    def digest(self, weights_sha256: str) -> str:
        """Of all that decides its features, and of nothing that only describes them."""
        settings = asdict(self)
        for name in ("format", "site", "tensors", "optional", "width", "features", "notes"):
            del settings[name]
        return sha256(json.dumps([weights_sha256, settings], sort_keys=True).encode()).hexdigest()

    def check_shapes(self, shapes: Shapes) -> tuple[int, int, int]:
        """Refuse tensors that do not fit. Gives its features, and its input and output widths."""
        names = {role: name.removesuffix("ᵀ") for role, name in self.tensors.items()}
        if unknown := sorted(set(shapes) - set(names.values())):
            raise UserError(f"it holds a tensor that Keylore does not know: “{unknown[0]:.100}”.")
        found = {}
        for role, name in names.items():
            if name in shapes:
                found[role] = shapes[name][:: 1 if name == self.tensors[role] else -1]
            elif role not in self.optional:
                raise UserError(f"it lacks the tensor “{name}”.")
        for role in ("encoder", "decoder"):
            if len(found[role]) != 2 or 0 in found[role]:
                raise UserError(f"its “{names[role]}” is not a matrix.")
        (features, width), out = found["encoder"], found["decoder"][1]
        features, width = self.features or features, self.width or width
        out = width if self.reads == self.writes or self.subtracts_bias else out
        wanted = {
            "encoder": (features, width),
            "decoder": (features, out),
            "decoder_bias": (out,),
            "skip": (out, width),
        }
        for role, shape in found.items():
            if shape != wanted.get(role, (features,)):
                raise UserError(
                    f"its “{names[role]}” has the shape {list(shapes[names[role]])}, which does "
                    f"not fit {features:,} features of width {width:,}."
                )
        if self.k > features or (self.activation == "groupmax" and features % self.k):
            raise UserError(f"its “k” of {self.k:,} does not fit {features:,} features.")
        return features, width, out


class Settings:
    """A dictionary's settings. Each is taken as it is understood, and any left over is refused."""

    def __init__(self, file: str, given: Any) -> None:
        if not isinstance(given, dict):
            raise UserError(f"its {file} does not hold a table of settings.")
        self.file, self.left = file, dict(given)

    @classmethod
    def read(cls, file: str, beside: Beside, required: bool = True) -> "Settings":
        if (content := beside(file)) is None and required:
            raise UserError(f"its {file} is missing.")
        try:
            return cls(file, {} if content is None else parse_json(content, f"its {file}"))
        except ValueError as error:
            raise UserError(f"its {file} is not valid JSON ({error}).") from error

    def take(self, name: str, default: T, choices: Collection[T] = ()) -> T:
        """Null stands for the default, whose type is the setting's."""
        value: Any = self.left.pop(name, None)
        value = default if value is None else value
        value = float(value) if type(default) is float and type(value) is int else value
        if type(value) is not type(default) or (choices and value not in choices):
            known = f" It knows {', '.join(map(json.dumps, choices))}." if choices else ""
            raise UserError(
                f"its {self.file} sets “{name}” to {json.dumps(value, default=str):.100}, which "
                f"Keylore does not know.{known}"
            )
        taken: T = value
        return taken

    def count(self, name: str, default: int) -> int:
        if (value := self.take(name, default)) < 1:
            raise UserError(f"its {self.file} must set “{name}” to a whole number from 1.")
        return value

    def finish(self, harmless: str = "") -> None:
        """`harmless` names, between spaces, those that only tell how it was trained or kept."""
        if unknown := sorted(map(str, self.left.keys() - set(harmless.split()))):
            raise UserError(
                f"its {self.file} has a setting that Keylore does not know: “{unknown[0]:.100}”. "
                "If it does not change how features are computed, remove it from a copy."
            )


def in_layer(name: str) -> tuple[int, str] | None:
    """`model.layers.3.mlp` → 3 and `mlp`."""
    match = _IN_LAYER.fullmatch(name)
    return (int(match[1]), match[2] or "") if match else None


def hook_point(setting: str, name: str) -> tuple[int, str]:
    """`model.layers.3.mlp.input` → 3 and `mlp:input`."""
    module, _, side = name.rpartition(".")
    if side not in ("input", "output") or not (place := in_layer(module)):
        raise UserError(f"its “{setting}”, “{name:.100}”, is not a place in a layer.")
    return place[0], f"{place[1]}:{side}"


def array_name(name: str) -> str:
    """Gemma Scope's matrices are named `W_enc` in most archives, and `w_enc` in some."""
    return re.sub(r"^w_", "W_", name.removesuffix(".npy"))


def folders_of(weights: PurePosixPath) -> list[str]:
    """The nearest first. The Hugging Face cache spells a repository `models--owner--name`."""
    return [part.rpartition("--")[2] for part in reversed(weights.parts[:-1])]
