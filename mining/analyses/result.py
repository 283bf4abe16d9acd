"""The JSON file that every analysis writes, and checking one that someone brings. Free of torch."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any, NotRequired

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, with_config

# pydantic needs this TypedDict before Python 3.12.
from typing_extensions import TypedDict

from mining import __version__
from mining.catalog import ANALYSES
from mining.errors import UserError
from mining.files import atomic_path
from mining.json_depth import TooDeep, parse_json
from mining.options import parse_options
from mining.work import Request

FORMAT = "keylore.analysis"
VERSION = 1
MAX_BYTES = 512 * 2**20

Count = Annotated[int, Field(ge=0, lt=2**53)]
Share = Annotated[float, Field(ge=0, le=1)]
_Name = Annotated[str, Field(min_length=1, max_length=500, pattern=r"^[^\x00-\x1f]*$")]


@with_config(ConfigDict(strict=True, allow_inf_nan=False))
class Header(TypedDict):
    """What every result starts with. Each analysis extends it with its own fields."""

    format: str
    version: int
    analysis: str
    model: _Name
    revision: _Name | None
    dtype: _Name
    layer_count: Annotated[int, Field(ge=1, le=1000)]
    options: dict[str, str | int | float | bool]
    source: dict[str, Any]
    """What was read: the corpus's summary and hash, or the facts' counts."""
    versions: dict[str, str]
    dictionaries: NotRequired[list[dict[str, str | int]]]
    """Those whose features stand in for keys."""


def header(request: Request, layer_count: int, source: Mapping[str, Any]) -> Header:
    """The provenance of a result, with every option spelt out, the defaults too."""
    options = parse_options(ANALYSES[request.kind].options, request.options)
    libraries = {name: version(name) for name in ("torch", "transformers")}
    head: Header = {
        "format": FORMAT,
        "version": VERSION,
        "analysis": request.kind,
        "model": request.model.name,
        "revision": request.model.revision,
        "dtype": request.model.dtype,
        "layer_count": layer_count,
        "options": asdict(options),
        "source": dict(source),
        "versions": {"keylore": __version__, **libraries},
    }
    if request.model.dictionaries:
        head["dictionaries"] = list(map(asdict, request.model.dictionaries))
    return head


def write_result(out: Path, result: Mapping[str, Any]) -> None:
    """Write a result whole or not at all. A figure that has no value must be None, never NaN."""
    try:
        text = json.dumps(result, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    except ValueError as error:
        raise UserError(
            f"The model gave numbers that are not finite in {result['dtype']}. "
            "Run the analysis in float32 or bfloat16."
        ) from error
    with atomic_path(out) as scratch:
        scratch.write_text(text + "\n", encoding="utf-8")


def is_result(path: Path) -> bool:
    """Whether a file says that it is an analysis result, however sound it is otherwise."""
    mark = f'"{FORMAT}"'
    with path.open("rb") as file:
        start = file.read(4096)
    if mark in start.decode(json.detect_encoding(start), errors="replace"):
        return True
    try:  # A tool that sorts the fields may have moved the mark to the middle.
        return _parse(path).get("format") == FORMAT
    except UserError:
        return False


def read_result(path: Path, name: str | None = None) -> dict[str, Any]:
    """A result file from anywhere, checked against its analysis's shape.

    `name` is what messages call the file, for an upload that lies under a scratch name.
    """
    try:
        result = _parse(path)
        _check(result)
    except UserError as error:
        raise UserError(f"{name or path.name} cannot be read as an analysis: {error}") from error
    return result


def _parse(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"it is larger than {MAX_BYTES // 2**20} MB.")
    try:
        result = parse_json(path.read_bytes(), "it")
        # Half a surrogate pair or a NaN gets through `loads`, and could never be shown or sent on.
        json.dumps(result, ensure_ascii=False, allow_nan=False).encode()
    except UnicodeError as error:
        raise UserError("it is not Unicode text.") from error
    except TooDeep:
        raise
    except ValueError as error:
        raise UserError(f"it is not sound JSON ({error}).") from error
    if not isinstance(result, dict):
        raise UserError("it does not hold a JSON object.")
    return result


def _check(result: dict[str, Any]) -> None:
    if result.get("format") != FORMAT:
        raise UserError(f"its “format” is not “{FORMAT}”.")
    if result.get("version") != VERSION:
        raise UserError(
            f"its version is {result.get('version')!r:.40}, and this Keylore reads version "
            f"{VERSION}. A newer file needs a newer Keylore."
        )
    name = result.get("analysis")
    if not isinstance(name, str) or name not in ANALYSES:
        raise UserError(f"its analysis, {name!r:.40}, is none of {', '.join(ANALYSES)}.")
    try:
        sound = TypeAdapter(resolve_name(ANALYSES[name].result)).validate_python(
            result, strict=True
        )
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(str(step) for step in first["loc"])
        raise UserError(f"{place}: {first['msg']}." if place else f"{first['msg']}.") from error
    layers = [row["layer"] for row in sound.get("layers", [])]
    if layers != sorted({layer for layer in layers if layer < sound["layer_count"]}):
        raise UserError(f"its layers are not in order from 0 to {sound['layer_count'] - 1}.")
