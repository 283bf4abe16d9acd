"""Models and text that are in memory, written as the files that mining reads."""

import copy
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from mining.errors import UserError


def saved_model(model: Any, tokenizer: Any, folder: Path) -> dict[str, Any]:
    """Save a copy to mine, so that the caller's is never run or hooked. Gives how to load it."""
    from transformers import PreTrainedModel

    if not isinstance(model, PreTrainedModel) or hasattr(model, "peft_config"):
        raise UserError(
            f"The model must be a name, a folder or a whole transformers model, not "
            f"{type(model).__name__}. Merge an adapter first, with merge_and_unload()."
        )
    if not hasattr(tokenizer, "save_pretrained"):
        raise UserError("A loaded model needs its tokenizer too: give tokenizer=.")
    # Saving writes the model's class and dtype into its config.
    stand_in: Any = copy.copy(model)
    stand_in.config = copy.deepcopy(model.config)
    stand_in.generation_config = type(model.generation_config)() if model.can_generate() else None
    stand_in.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    devices = {str(parameter.device) for parameter in model.parameters()}
    where = {"device": devices.pop()} if len(devices) == 1 else {"device_map": "auto"}
    return {"dtype": str(model.dtype).removeprefix("torch."), **where}


def corpus_paths(corpus: Any, folder: Path) -> tuple[str, ...]:
    if isinstance(corpus, str | os.PathLike):
        return (_at_home(corpus),)
    if isinstance(corpus, Mapping) or not isinstance(corpus, Iterable):
        splits = f" Choose one of {', '.join(map(str, corpus))}." if _is_splits(corpus) else ""
        raise UserError(f"The corpus must be a path, a list of texts or a data set.{splits}")
    if hasattr(corpus, "take") and not hasattr(corpus, "__len__"):
        raise UserError("A streamed data set may have no end. Give list(stream.take(10_000)).")
    if hasattr(corpus, "to_parquet"):
        corpus.to_parquet(path := folder / "rows.parquet")
        return (str(path),)
    items = list(corpus)
    if items and all(isinstance(item, os.PathLike) for item in items):
        return tuple(map(_at_home, items))
    # `Path.is_file` would raise on a text that is too long to be a name.
    if items and all(isinstance(item, str) and os.path.isfile(item) for item in items):  # noqa: PTH113
        raise UserError("A list of strings is taken as texts, and these name files. Give Paths.")
    with (path := folder / "texts.jsonl").open("w", encoding="ascii") as file:
        for item in items:
            field = "messages" if isinstance(item, list) else "text"
            row = dict(item) if isinstance(item, Mapping) else {field: item}
            file.write(json.dumps(row, default=lambda _: None) + "\n")
    return (str(path),)


def _at_home(path: str | os.PathLike[str]) -> str:
    """Only a path under ~ is rewritten, since `Path` would fold the slashes of an hf:// address."""
    name = os.fspath(path)
    return str(Path(name).expanduser()) if name.startswith("~/") else name


def _is_splits(corpus: Any) -> bool:
    return type(corpus).__name__.endswith("DatasetDict")
