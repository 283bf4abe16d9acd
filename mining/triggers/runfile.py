"""The JSON Lines run file: a header, a line for each key, and a line for each decoy."""

import gzip
import json
import zlib
from collections.abc import Callable, Iterator
from dataclasses import asdict, fields
from itertools import chain
from pathlib import Path
from typing import IO, Any

from pydantic import ValidationError

from mining.errors import UserError
from mining.files import atomic_path
from mining.records import KeyRecord, Trigger
from mining.triggers.schema import RunHeader, RunLine
from mining.triggers.store import TriggerStore
from mining.triggers.storing import FORMAT, VERSION, precision_of, write_store

MAX_LINE_CHARACTERS = 256 * 2**20
_TRIGGER_FIELDS = [field.name for field in fields(Trigger)]
# Line breaks to `str.splitlines`, which JSON leaves unescaped.
_SEPARATORS = ("\u0085", "\u2028", "\u2029")


def write_run_file(
    store_path: Path, out: Path, tick: Callable[[int, int], None] | None = None
) -> None:
    """Gzipped if `out` ends in .gz. `tick` is told the lines done and their total."""
    store = TriggerStore(store_path)
    total = store.header["key_count"] + store.header["decoy_count"]
    with atomic_path(out) as scratch:
        zipped = out.suffix == ".gz"
        with gzip.open(scratch, "wb", compresslevel=3) if zipped else scratch.open("wb") as file:
            file.write(_line(store.header))
            for done, record in enumerate(chain(store.keys(), store.decoys()), 1):
                file.write(_line(_plain(record)))
                if tick:
                    tick(done, total)


def _line(fields: dict[str, Any]) -> bytes:
    text = json.dumps(fields, ensure_ascii=False, allow_nan=False)
    for separator in _SEPARATORS:
        text = text.replace(separator, f"\\u{ord(separator):04x}")
    return text.encode() + b"\n"


def _plain(record: KeyRecord) -> dict[str, Any]:
    def listed(triggers: list[Trigger]) -> list[dict[str, Any]]:
        return [{name: getattr(each, name) for name in _TRIGGER_FIELDS} for each in triggers]

    return {
        "layer": record.layer,
        **({"decoy": record.decoy} if record.decoy else {"index": record.index}),
        "triggers": listed(record.triggers),
        "reserve": listed(record.reserve),
        "lower": listed(record.lower),
        "flags": record.flags,
        "activity": record.activity and asdict(record.activity),
    }


def is_run_file(path: Path) -> bool:
    """Whether a file says that it is a run file, however sound it is otherwise."""
    try:
        return bool(next(_objects(path))[1].get("format") == FORMAT)
    except (UserError, StopIteration):
        return False


def read_run_file(
    jsonl: Path,
    store_out: Path,
    name: str | None = None,
    tick: Callable[[int, int | None], None] | None = None,
) -> None:
    """Check a run file from anywhere and write it as a store, whole or not at all.

    `name` is what messages call the file, for an upload that lies under a scratch name. `tick` is
    told the lines done and their total, if the header gives one.
    """
    try:
        lines = _objects(jsonl)
        header = _header(next(lines, None))
        write_store(store_out, header, _records(lines, RunHeader.model_validate(header), tick))
    except UserError as error:
        raise UserError(f"{name or jsonl.name} cannot be read as a mined run: {error}") from error


def _open_text(path: Path) -> IO[str]:
    with path.open("rb") as file:
        zipped = file.read(2) == b"\x1f\x8b"
    opener: Any = gzip.open if zipped else open
    with opener(path, "rb") as file:
        encoding = json.detect_encoding(file.read(4))
    text: IO[str] = opener(path, "rt", encoding=encoding)
    return text


def _objects(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    number = 0
    try:
        with _open_text(path) as file:
            while line := file.readline(MAX_LINE_CHARACTERS):
                number += 1
                if len(line) == MAX_LINE_CHARACTERS:
                    raise UserError(f"line {number} is over {len(line):,} characters long.")
                if line.strip():
                    parsed = json.loads(line)
                    if not isinstance(parsed, dict):
                        raise UserError(f"line {number} is not a JSON object.")
                    yield number, parsed
    except UnicodeError as error:
        raise UserError("it is not UTF-8 text.") from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise UserError("its gzip data is damaged or cut short.") from error
    except (ValueError, RecursionError) as error:
        raise UserError(
            f"line {number} is not a whole JSON object. The file may have been cut short."
        ) from error


def _header(first: tuple[int, dict[str, Any]] | None) -> dict[str, Any]:
    if first is None:
        raise UserError("it is empty.")
    number, header = first
    if header.get("format") != FORMAT:
        raise UserError(f"its first line does not have “format”: “{FORMAT}”.")
    if header.get("version") != VERSION:
        raise UserError(
            f"its version is {header.get('version')!r:.40}, and this Keylore reads version "
            f"{VERSION}. A newer file needs a newer Keylore."
        )
    try:
        return header | RunHeader.model_validate(header).model_dump(exclude_none=True)
    except ValidationError as error:
        raise _explained(number, error) from error


def _records(
    lines: Iterator[tuple[int, dict[str, Any]]],
    header: RunHeader,
    tick: Callable[[int, int | None], None] | None,
) -> Iterator[KeyRecord]:
    keys: set[tuple[int, int]] = set()
    decoys, precision = 0, precision_of(vars(header))
    for number, parsed in lines:
        try:
            record = RunLine.model_validate(parsed, context=header).record(precision)
        except ValidationError as error:
            raise _explained(number, error) from error
        if record.index is None:
            decoys += 1
        elif (record.layer, record.index) in keys:
            raise UserError(f"line {number} repeats key {record.layer}:{record.index}.")
        else:
            keys.add((record.layer, record.index))
        yield record
        if tick:
            tick(len(keys) + decoys, header.key_count + header.decoy_count or None)
    if not keys:
        raise UserError("it has no keys.")
    if len(keys) < header.key_count or decoys < header.decoy_count:
        raise UserError(
            f"it has {len(keys):,} keys and {decoys:,} decoys, and its header promises "
            f"{header.key_count:,} and {header.decoy_count:,}. It may have been cut short."
        )


def _explained(number: int, error: ValidationError) -> UserError:
    first = error.errors()[0]
    place = ".".join(str(step) for step in first["loc"])
    reason = first["msg"].removeprefix("Value error, ")
    return UserError(f"line {number}{f', {place}' if place else ''}: {reason}.")
