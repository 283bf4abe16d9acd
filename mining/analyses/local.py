"""Running an analysis with no database, mining its triggers first where it needs some."""

import hashlib
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from mining.catalog import ANALYSES, mining_for
from mining.corpus import CorpusOptions, CorpusSummary, read_sentences
from mining.errors import UserError
from mining.models.dictionaries.locating import same_dictionaries
from mining.models.loading import load_model
from mining.models.preflight import check_model
from mining.models.readout import readout_for
from mining.options import parse_options
from mining.provenance import Provenance
from mining.runner import Progress, run_locally
from mining.triggers.runfile import read_run_file
from mining.triggers.store import TriggerStore
from mining.work import Request

Display = Callable[[str], AbstractContextManager[Progress]]
"""Given a unit, it shows one job's progress."""


def analyse_locally(request: Request, out: Path, display: Display) -> None:
    """Write the result to `out`. The same request takes up where an interrupted one stopped.

    `request.triggers` is a run file here, as `keylore mine` writes it.
    """
    kind = ANALYSES[request.kind]
    options = parse_options(kind.options, request.options)
    sources = [*map(Path, request.inputs), *([request.triggers] if request.triggers else [])]
    if out.exists() and any(source.exists() and out.samefile(source) for source in sources):
        raise UserError(f"“{out}” is an input too. Name another file to write.")

    def analyse(request: Request) -> None:
        with display(kind.unit) as progress:
            run_locally(request, out, progress)

    if not kind.reuses_triggers:
        analyse(request)
    elif request.triggers:
        # A fixed name, because the runner resumes only a request that is the same in every part.
        store = out.with_name(f".{out.name}.store")
        try:
            read_run_file(request.triggers, store)
            analyse(_reading(request, store))
        finally:
            store.unlink(missing_ok=True)
    else:
        request = replace(request, model=check_model(request.model).spec)
        mining = replace(request, kind="mine", options=mining_for(kind, request.options))
        settings = repr(replace(mining, inputs=())).encode()
        store = out.with_name(f".{out.name}.{hashlib.sha256(settings).hexdigest()[:12]}.store")
        if not _is_mined(store, mining):
            if hasattr(options, "readout"):
                # A model that cannot be read should be refused before hours of mining.
                model = load_model(request.model)
                for layer, units in model.units.items():
                    readout_for(model).unit_values(units, layer, [0])
            with display("prefixes") as progress:
                run_locally(mining, store, progress)
        # If this fails the store stays, so that the next attempt need not mine again.
        analyse(replace(request, triggers=store))
        store.unlink()


def _reading(request: Request, store: Path) -> Request:
    """The request on a run's store, at its revision and with its dictionaries by default."""
    mined, model = TriggerStore(store).header, request.model
    if model.revision is None and model.name == mined["model"]:
        model = replace(model, revision=mined.get("revision"))
    stated = Provenance.model_validate(mined).dictionary_specs
    model = replace(model, dictionaries=same_dictionaries(stated, model.dictionaries))
    return replace(request, model=model, triggers=store)


def _is_mined(store: Path, mining: Request) -> bool:
    """Whether an interrupted command got to the end of mining this same corpus."""
    if not store.exists():
        return False
    summary = CorpusSummary()
    options = parse_options(CorpusOptions, mining.corpus_options)
    for _ in read_sentences(mining.inputs, options, summary):
        pass
    return bool(TriggerStore(store).header["corpus"]["hash"] == summary.hash)
