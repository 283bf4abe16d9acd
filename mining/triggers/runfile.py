"""Run files. In JSON Lines: a header, a line for each key, and a line for each decoy.

The other form is in `compact`, which is imported late because it brings pyarrow.
"""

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
from mining.json_depth import TooDeep, parse_json
from mining.records import KeyRecord, Trigger
from mining.triggers.container import HEADER, SUFFIX, is_container, read_container
from mining.triggers.schema import RunHeader, RunLine, checked_header, explained
from mining.triggers.store import TriggerStore
from mining.triggers.storing import FORMAT, precision_of, save_store, write_store

MAX_LINE_CHARACTERS = 256 * 2**20
_TRIGGER_FIELDS = [field.name for field in fields(Trigger)]
# Line breaks to `str.splitlines`, which JSON leaves unescaped.
_SEPARATORS = ("\u0085", "\u2028", "\u2029")


def write_run_file(
    store_path: Path,
    out: Path,
    tick: Callable[[int, int], None] | None = None,
    compact: bool | None = None,
) -> None:
    """By default compact if `out` ends in .keylore. JSON Lines is gzipped if it ends in .gz.

    `tick` is told the keys and decoys done, and their total.
    """
    store = TriggerStore(store_path)
    if out.suffix.lower() == SUFFIX if compact is None else compact:
        from mining.triggers.compact import write_compact

        write_compact(store, out, tick or (lambda done, total: None))
        return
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
        return [
            {name: getattr(each, name) for name in _TRIGGER_FIELDS if name != "role" or each.role}
            for each in triggers
        ]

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
        return is_container(path) or bool(next(_objects(path))[1].get("format") == FORMAT)
    except TooDeep as error:
        raise TooDeep("The file’s first line") from error
    except (UserError, StopIteration):
        return False


def read_run_file(
    jsonl: Path,
    store_out: Path,
    name: str | None = None,
    tick: Callable[[int, int | None], None] | None = None,
) -> None:
    """Check a run file of either form, and write it as a store, whole or not at all.

    `name` is what messages call the file, for an upload that lies under a scratch name. `tick` is
    told the lines done and their total, if the header gives one.
    """
    try:
        if is_container(jsonl):
            _store_compact(jsonl, store_out)
        else:
            _store_lines(jsonl, store_out, tick)
    except UserError as error:
        raise UserError(f"{name or jsonl.name} cannot be read as a mined run: {error}") from error


def _store_compact(path: Path, out: Path) -> None:
    from mining.triggers.compact import read_compact

    with read_container(path) as file:
        header = checked_header(file.header, HEADER, FORMAT)
        sentences, keys, keep = read_compact(file, RunHeader.model_validate(header))
    save_store(out, header, sentences, keys, header["top"], keep)


def _store_lines(path: Path, out: Path, tick: Callable[[int, int | None], None] | None) -> None:
    lines = _objects(path)
    if (first := next(lines, None)) is None:
        raise UserError("it is empty.")
    header = checked_header(first[1], f"line {first[0]}", FORMAT)
    write_store(out, header, _records(lines, RunHeader.model_validate(header), tick))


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
                    parsed = parse_json(line, f"line {number}")
                    if not isinstance(parsed, dict):
                        raise UserError(f"line {number} is not a JSON object.")
                    yield number, parsed
    except UserError:
        raise
    except UnicodeError as error:
        raise UserError("it is not UTF-8 text.") from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise UserError("its gzip data is damaged or cut short.") from error
    except ValueError as error:
        raise UserError(
            f"line {number} is not a whole JSON object. The file may have been cut short."
        ) from error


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
            raise explained(f"line {number}", error) from error
        if record.index is None:
            decoys += 1
        elif (record.layer, record.index) in keys:
            raise UserError(f"line {number} repeats key {record.layer}:{record.index}.")
        else:
            keys.add((record.layer, record.index))
        yield record
        if tick:
            tick(len(keys) + decoys, header.key_count + header.decoy_count or None)
    header.check_counts(len(keys), decoys)
