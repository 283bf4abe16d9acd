"""Merging the parts from `mine --part` into the run that one machine would have mined."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from mining.arrays import write_arrays
from mining.errors import UserError
from mining.key_space import units_of
from mining.models.dictionaries.locating import same_dictionaries
from mining.models.locating import MadeWith, locate_model
from mining.models.preflight import check_model
from mining.models.spec import ModelSpec
from mining.provenance import Provenance
from mining.runner import Progress, check_out, run_work
from mining.steps import StepKind, steps_of
from mining.triggers.container import Container, is_container, read_container
from mining.triggers.job import Mining
from mining.triggers.keys import Rows
from mining.triggers.partfile import read_part, read_part_rows, read_part_sentences
from mining.triggers.parts import Part
from mining.triggers.schema import PART_FORMAT, PartHeader, checked_header
from mining.triggers.shards import read_shard
from mining.triggers.storing import FORMAT
from mining.work import Request, Shard, Tick

Header = dict[str, Any]
_MOST_NAMED = 20


def merge_parts(
    files: Sequence[Path],
    out: Path,
    model: ModelSpec | None = None,
    rescore: str | None = None,
    progress: Progress | None = None,
    convert: Callable[[Path, Path], None] | None = None,
) -> None:
    """Write the run's store to `out`, or what `convert` makes of it. It resumes as mining does.

    Only rescoring needs the model. `model` says how to load it, and where, if it has a name.
    `rescore` takes the place of the parts' own option.
    """
    check_out(out, files)
    in_order, header = _whole_set(files)
    options = header["options"] | ({"rescore": rescore} if rescore else {})
    spec = replace(model or ModelSpec(""), dtype=header["dtype"])
    if StepKind.RESCORE in steps_of("mine", spec.dtype, options):
        spec = _rescoring_model(spec, header)
    request = Request("mine", spec, options)
    run_work(_Merging(request, in_order, header), request, out, progress, convert)


def _rescoring_model(spec: ModelSpec, header: Header) -> ModelSpec:
    stated = Provenance.model_validate(header).dictionary_specs
    spec = replace(spec, dictionaries=same_dictionaries(stated, spec.dictionaries))
    try:
        if spec.name:
            made = MadeWith(*(header[name] for name in MadeWith._fields))
            return locate_model(spec, made)[0]
        return check_model(replace(spec, name=header["model"], revision=header["revision"])).spec
    except UserError as error:
        raise UserError(
            f"The parts were mined in {spec.dtype}, so merging scores their triggers again in "
            f"float32. {error} Say where the model is with --model, or give --rescore none."
        ) from error


@contextmanager
def _opened(path: Path) -> Iterator[Container]:
    try:
        if not is_container(path):
            raise UserError("it is not a file from “keylore mine --part”.")
        with read_container(path) as file:
            if file.header.get("format") == FORMAT:
                raise UserError("it is a whole run, which needs no merging.")
            file.header = checked_header(file.header, "header.json", PART_FORMAT, PartHeader)
            yield file
    except UserError as error:
        raise UserError(f"{path} cannot be read as a part of a run: {error}") from error


def _whole_set(files: Sequence[Path]) -> tuple[list[Path], Header]:
    """The files by their parts' numbers, and the first one's header."""
    headers = []
    for path in files:
        with _opened(path) as file:
            headers.append(file.header)
    traits = [_traits(header) for header in headers]
    # The run is the one that most of the files are from, so that the stray one is named.
    votes = Counter(map(repr, traits))
    usual = max(range(len(files)), key=lambda n: votes[repr(traits[n])])
    by_number: dict[int, int] = {}
    for n, (path, header) in enumerate(zip(files, headers, strict=True)):
        for name in sorted(traits[n] | traits[usual], key=lambda name: name == "number of parts"):
            if (own := traits[n].get(name)) != (other := traits[usual].get(name)):
                raise UserError(
                    f"{path} is part of another run than {files[usual]}: its {name} is "
                    f"{own!r:.80}, not {other!r:.80}."
                )
        if (first := by_number.setdefault(header["part"], n)) != n:
            raise UserError(
                f"Part {header['part']}/{header['parts']} is repeated: {files[first]} and {path}."
            )
    parts = headers[usual]["parts"]
    if missing := [f"{n}/{parts}" for n in range(1, parts + 1) if n not in by_number]:
        more = f" and {len(missing) - _MOST_NAMED:,} more" if len(missing) > _MOST_NAMED else ""
        verb = "Part {} is" if len(missing) == 1 else "Parts {} are"
        raise UserError(verb.format(", ".join(missing[:_MOST_NAMED]) + more) + " missing.")
    return [files[by_number[n]] for n in range(1, parts + 1)], headers[by_number[1]]


def _traits(header: Header) -> dict[str, Any]:
    """What the parts of one run share. Paths, devices and shard sizes are no part of it."""
    options = {f"--{name.replace('_', '-')}": value for name, value in header["options"].items()}
    stated = Provenance.model_validate(header)
    return {
        "model's revision": header["revision"],
        "--dtype": header["dtype"],
        "--dictionary": units_of(one.digest for one in stated.dictionaries),
        **dict(sorted(options.items())),
        "corpus's hash": header["corpus"].get("hash"),
        "number of prefixes": header["prefixes"],
        "number of parts": header["parts"],
    }


class _Merging(Mining):
    """Each file is a shard, whose part has only to be unpacked."""

    def __init__(self, request: Request, files: list[Path], header: Header) -> None:
        super().__init__(request)
        self.files, self.first_header = files, header

    def leaves_host_idle(self) -> bool:
        return False

    def plan(self, folder: Path, tick: Tick) -> Iterator[Shard]:
        totals = {name: self.first_header[name] for name in ("corpus", "prefixes")}
        keys: Rows | None = None
        for number, path in enumerate(self.files):
            with _opened(path) as file:
                rows, sentences = read_part_rows(file)[0], read_part_sentences(file)
                keys = keys or rows
                if not all(map(np.array_equal, vars(rows).values(), vars(keys).values())):
                    raise UserError(f"its keys are not those of {self.files[0]}.")
                # With the checksums, a merge resumes only if the files are as they were.
                meta = {"number": number, "checksums": file.checksums, **totals}
            write_arrays(folder / f"shard-{number}", meta, sentences.arrays())
            tick(0)
            yield Shard(folder / f"shard-{number}", 1)

    def run(self, shard: Path, out: Path, merged: Path | None, tick: Tick) -> None:
        meta, sentences = read_shard(shard)
        floors = Part.read(merged).floors(self.ranks).numpy() if merged else None
        with _opened(self.files[meta["number"]]) as file:
            part = read_part(file, sentences, floors)
        part.write(out)

    def header(self, layers: int, totals: dict[str, Any]) -> Header:
        own = ("format", "version", "part", "parts", "fit", "top", "key_count", "decoy_count")
        shared = {name: value for name, value in self.first_header.items() if name not in own}
        return shared | {"options": asdict(self.options)}
