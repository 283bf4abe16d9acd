"""A `Work` for analyses whose shards give small pieces that are only combined at the end."""

import json
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

import torch

from mining.analyses.result import Header, header, write_result
from mining.catalog import ANALYSES, settled_by
from mining.errors import UserError
from mining.files import atomic_path
from mining.models.loading import LoadedModel, load_model
from mining.models.locating import MadeWith, has_weights
from mining.models.preflight import check_model
from mining.options import parse_options
from mining.provenance import Provenance
from mining.triggers.store import TriggerStore
from mining.work import Request, Shard, Tick

Options = TypeVar("Options")
Json = dict[str, Any]


@dataclass(frozen=True)
class Plan:
    source: Json
    """The summary of the corpus that was read."""
    tasks: Iterable[tuple[int, Json]]
    """Each shard's units, and what `measure` needs for it. At least one."""
    notes: Json = field(default_factory=dict)
    """Handed to `summarise`."""
    options: Json = field(default_factory=dict)
    """What the result records in place of the request's options."""

    @classmethod
    def on_run(cls, store: TriggerStore, tasks: Iterable[tuple[int, Json]], **notes: Any) -> Self:
        """The run's corpus, keys and sign are the result's too."""
        mined = store.header
        options = {**mined.get("options", {}), "sign": mined["sign"]}
        source = {**mined.get("corpus", {}), "mining": options}
        return cls(source, tasks, {"sign": mined["sign"], **notes}, settled_by(options))


class Piecewise(ABC, Generic[Options]):
    """Shards are JSON. A part has a line for each shard, so merging is only joining files.

    Pieces reach `summarise` in the order of their shards, whatever order they were made in, so
    the result never depends on the workers.
    """

    def __init__(self, request: Request) -> None:
        self.request = request
        self.options: Options = parse_options(ANALYSES[request.kind].options, request.options)

    @abstractmethod
    def divide(self, tick: Tick) -> Plan: ...

    @abstractmethod
    def measure(self, model: LoadedModel, task: Json, tick: Tick) -> Json: ...

    @abstractmethod
    def summarise(self, head: Header, notes: Json, pieces: list[Json]) -> Mapping[str, Any]: ...

    def plan(self, folder: Path, tick: Tick) -> Iterator[Shard]:
        info = check_model(self.request.model)
        plan = self.divide(tick)
        head = header(replace(self.request, model=info.spec), info.layers, plan.source)
        head["options"] |= plan.options
        for number, (units, task) in enumerate(plan.tasks):
            about = {"header": head, "notes": plan.notes} if number == 0 else {}
            path = folder / f"{number:06}.json"
            _write_line(path, {"number": number, "task": task, **about})
            tick(0)
            yield Shard(path, units)

    @torch.no_grad()
    def run(self, shard: Path, out: Path, merged: Path | None, tick: Tick) -> None:
        content = json.loads(shard.read_bytes())
        piece = self.measure(load_model(self.request.model), content["task"], tick)
        _write_line(out, [content["number"], piece])

    def merge(self, parts: Iterable[Path], out: Path) -> None:
        with atomic_path(out) as scratch, scratch.open("wb") as joined:
            for part in parts:
                with part.open("rb") as lines:
                    shutil.copyfileobj(lines, joined)

    def finish(self, merged: Path, shard: Callable[[int], Path], out: Path, tick: Tick) -> None:
        first = json.loads(shard(0).read_bytes())
        with merged.open("rb") as lines:
            pieces = dict(map(json.loads, lines))
        tick(0)
        ordered = [pieces[number] for number in sorted(pieces)]
        write_result(out, self.summarise(first["header"], first["notes"], ordered))

    def open_run(self) -> TriggerStore:
        """The run whose triggers are analysed. It must have been mined from the same weights."""
        if self.request.triggers is None:
            raise UserError("This analysis needs a run's triggers. Mine the model first.")
        store = TriggerStore(self.request.triggers)
        spec, mined = check_model(self.request.model).spec, store.header
        revision = mined.get("revision")
        made = MadeWith(mined["model"], revision or "", mined.get("weights_fingerprint") or "")
        by_name = not revision and made.model == spec.name
        if not (self.request.same_weights or by_name or has_weights(spec, made)):
            raise UserError(
                f"These triggers were mined from “{mined['model']}” (revision {revision}), not "
                f"from “{spec.name}” (revision {spec.revision}). Keys mean nothing outside their "
                "own weights."
            )
        stated = Provenance.model_validate(mined).dictionary_specs
        if [one.digest for one in stated] != [one.digest for one in spec.dictionaries]:
            raise UserError("These triggers were not mined with the dictionaries that are given.")
        return store


def _write_line(path: Path, content: Any) -> None:
    with atomic_path(path) as scratch:
        scratch.write_text(json.dumps(content, separators=(",", ":")) + "\n", encoding="ascii")
