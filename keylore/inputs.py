"""Models and text that are in memory, written as the files that mining reads."""

import copy
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from mining.errors import UserError

_TURN = {"role", "content"}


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
    # Mining needs no vocabulary projection, but loading does, and `AutoModel` leaves it out.
    if model.base_model is model:
        stand_in.config.tie_word_embeddings = True
    stand_in.generation_config = type(model.generation_config)() if model.can_generate() else None
    stand_in.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    devices = {str(parameter.device) for parameter in model.parameters()}
    where = {"device": devices.pop()} if len(devices) == 1 else {"device_map": "auto"}
    return {"dtype": str(model.dtype).removeprefix("torch."), **where}


def corpus_paths(corpus: Any, folder: Path) -> tuple[str, ...]:
    if isinstance(corpus, str | os.PathLike):
        return (_at_home(corpus),)
    if hasattr(corpus, "take") and not hasattr(corpus, "__len__"):
        raise UserError("A streamed data set may have no end. Give list(stream.take(10_000)).")
    if hasattr(corpus, "features") and hasattr(corpus, "column_names"):
        corpus.to_parquet(path := folder / "rows.parquet")
        return (str(path),)
    items = list(_items(corpus))
    if items and all(isinstance(item, os.PathLike) for item in items):
        return tuple(map(_at_home, items))
    # `Path.is_file` would raise on a text that is too long to be a name.
    if items and all(isinstance(item, str) and os.path.isfile(item) for item in items):  # noqa: PTH113
        raise UserError("A list of strings is taken as texts, and these name files. Give Paths.")
    if items and all(isinstance(item, Mapping) and {*item} == _TURN for item in items):
        items = [items]
    with (path := folder / "texts.jsonl").open("w", encoding="ascii") as file:
        for number, item in enumerate(items):
            file.write(json.dumps(_row(item, number), default=_plain, skipkeys=True) + "\n")
    return (str(path),)


def _items(corpus: Any) -> Iterable[Any]:
    if hasattr(corpus, "itertuples"):
        names = list(map(str, corpus.columns))
        return (dict(zip(names, row, strict=True)) for row in corpus.itertuples(index=False))
    if isinstance(corpus, Mapping):
        # A slice of a data set is its columns.
        columns = list(corpus.values())
        if all(isinstance(each, list) and len(each) == len(columns[0]) for each in columns):
            return (dict(zip(corpus, row, strict=True)) for row in zip(*columns, strict=True))
    elif isinstance(corpus, Iterable):
        return corpus
    splits = f" Choose one of {', '.join(map(str, corpus))}." if _is_splits(corpus) else ""
    raise UserError(f"The corpus must be a path, a list of texts or a data set.{splits}")


def _row(item: Any, number: int) -> dict[Any, Any]:
    item = item.tolist() if hasattr(item, "tolist") else item
    if isinstance(item, Mapping):
        return dict(item)
    if isinstance(item, list | tuple) and all(isinstance(turn, Mapping) for turn in item):
        return {"messages": item}
    # pandas spells a missing text NaN or NA.
    if isinstance(item, str | float | None) or type(item).__name__ == "NAType":
        return {"text": item}
    raise UserError(
        f"Item {number} of the corpus is of type {type(item).__name__}, and not a text, a row or "
        "a conversation."
    )


def _plain(value: Any) -> Any:
    """Of what JSON lacks, only arrays can hold text: pandas keeps a conversation in one."""
    return value.tolist() if isinstance(value, np.ndarray) and value.dtype.kind in "OU" else None


def _at_home(path: str | os.PathLike[str]) -> str:
    """Only a path under ~ is rewritten, since `Path` would fold the slashes of an hf:// address."""
    name = os.fspath(path)
    return str(Path(name).expanduser()) if name.startswith("~/") else name


def _is_splits(corpus: Any) -> bool:
    return type(corpus).__name__.endswith("DatasetDict")
