"""`keylore.mine`."""

import os
import sys
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import fields
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from keylore.inputs import corpus_paths, saved_model
from keylore.runs import Run, StrPath, new_folder, store_in
from mining.catalog import MiningOptions
from mining.corpus import CorpusOptions
from mining.errors import UserError
from mining.models.spec import DictionarySpec, ModelSpec
from mining.options import parse_options, refuse_unknown
from mining.progress import progress_display
from mining.runner import check_out, run_locally
from mining.triggers.runfile import write_run_file
from mining.triggers.store import TriggerStore
from mining.triggers.storing import save_store
from mining.work import Request

_LOADING = ("revision", "dtype", "device", "device_map", "allow_pickle")


def mine(
    model: Any,
    corpus: Any,
    *,
    tokenizer: Any = None,
    dictionary: StrPath | Iterable[StrPath] | None = None,
    out: StrPath | None = None,
    progress: bool = True,
    **options: Any,
) -> Run:
    """Find the triggers of a model's keys, or of a sparse `dictionary`'s features.

    `model` is a Hugging Face id, a folder, or a loaded model with its `tokenizer`. `corpus` is a
    path, a list of `Path`s, of texts or of conversations, a data set or a data frame. `options`
    are those of `keylore mine`, such as `keys="5:100"`, `keys_per_layer=300` and `split="lines"`.
    With `out` the run is also saved there, and with a named model an interrupted run resumes.
    """
    loading, mining, reading = _sorted(options)
    named, target = isinstance(model, str | os.PathLike), Path(out).expanduser() if out else None
    if named and tokenizer is not None:
        raise UserError("A model given by name uses its own tokenizer. Leave tokenizer= out.")
    names = [dictionary] if isinstance(dictionary, str | os.PathLike) else dictionary or ()
    loading["dictionaries"] = tuple(DictionarySpec(os.fspath(name)) for name in names)
    folder = new_folder()

    def keep(found: Path, _: Path) -> None:
        store = TriggerStore(found)
        header = store.header
        if not named:
            # Its weights may have changed since it was loaded, so it is not that model by name.
            header = header | {"model": f"{model.name_or_path or 'A model'} (in memory)"}
        sentences, keys, kept = store.tables()
        save_store(store_in(folder), header, sentences, keys, header["top"], kept)
        if target:
            write_run_file(store_in(folder), target)

    with new_folder() as scratch:
        inputs = corpus_paths(corpus, Path(scratch))
        check_out(result := target or Path(scratch, "result"), inputs)
        place = model if named else Path(scratch, "model")
        if not named:
            loading = saved_model(model, tokenizer, place) | loading
        request = Request("mine", ModelSpec(os.fspath(place), **loading), mining, inputs, reading)
        from mining.models.loading import unload_model

        try:
            with progress_display("prefixes") if progress else nullcontext() as show:
                run_locally(request, result, show, keep)
        except UserError as error:
            if not named:
                error.args = (str(error).replace(str(place), type(model).__name__),)
            raise
        finally:
            unload_model()
    run = Run(folder)
    if progress:
        print(run.header["corpus"]["account"], *run.header["notes"], sep="\n", file=sys.stderr)
    return run


def _sorted(options: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
    """Those of loading, of mining and of reading, checked before anything slow is done."""
    given = {
        name: value.item() if isinstance(value, np.generic) else value
        for name, value in options.items()
        if value is not None
    }
    if not isinstance(given.get("keys", ""), str):
        keys = list(given["keys"])
        keys = [keys] if keys and all(isinstance(each, Integral) for each in keys) else keys
        given["keys"] = ",".join(":".join(map(str, np.ravel(key))) for key in keys)
    for name in given.keys() & {"keys_per_layer", "column", "splitter", "dtype", "device"}:
        given[name] = str(given[name]).removeprefix("torch." if name == "dtype" else "")
    groups = (
        _LOADING,
        *([each.name for each in fields(of)] for of in (MiningOptions, CorpusOptions)),
    )
    refuse_unknown(given, [name for group in groups for name in group])
    loading, mining, reading = ({n: given[n] for n in group if n in given} for group in groups)
    parse_options(MiningOptions, mining)
    parse_options(CorpusOptions, reading)
    return loading, mining, reading
