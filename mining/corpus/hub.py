"""Data sets on the Hugging Face Hub, named `hf:<data set>[:<configuration>[:<split>]]`."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from mining.corpus.summary import CorpusSummary
from mining.errors import PassingError, UserError

PRESETS = {"wikitext-103": "hf:Salesforce/wikitext:wikitext-103-raw-v1:train"}

_DATA_FILE = re.compile(r".*\.(parquet|jsonl?|ndjson|csv|tsv|txt|conllu|zip)(\.(gz|zst|bz2|xz))?")
_NOT_DATA = re.compile(r"(.*/)?(\..*|dataset_(infos?|dict)\.json|requirements\.txt|LICENSE.*)")
_SPLITS = {"train": "train(ing)?", "validation": "valid(ation)?|val|dev", "test": "test(ing)?"}

Layout = dict[str, dict[str, list[str]]]
"""Configuration → split → files."""


def is_data_set(source: str | Path) -> bool:
    """Whether a source names a data set. A `Path` never does, nor does a file that exists."""
    named = isinstance(source, str) and (source.startswith("hf:") or source in PRESETS)
    return named and not Path(source).exists()


def download(source: str, summary: CorpusSummary) -> Iterator[tuple[str, Path]]:
    """Each file of the split, fetched into the Hub's cache only when its turn comes."""
    from huggingface_hub import HfApi

    name, configuration, split = [*PRESETS.get(source, source).split(":", 3)[1:], "", ""][:3]
    api = HfApi()
    with _explained(name):
        info = api.dataset_info(name, timeout=30)
    files = sorted(file.rfilename for file in info.siblings or ())
    layout = _layout(files, info.card_data.get("configs") if info.card_data else None)
    if not layout:
        raise UserError(
            f"The data set {name} has no data files. Keylore does not run loading scripts."
        )
    splits = layout[_pick(name, "configuration", configuration, "default", list(layout))]
    summary.data_sets[name] = info.sha or ""
    for file in splits[_pick(name, "split", split, "train", list(splits))]:
        with _explained(name):
            path = api.hf_hub_download(name, file, repo_type="dataset", revision=info.sha)
        yield f"{name}/{file}", Path(str(path))


def _layout(files: Sequence[str], declared: Sequence[Mapping[str, Any]] | None) -> Layout:
    """What the data set's card declares, or else what its files' names imply."""
    data = [file for file in files if _DATA_FILE.fullmatch(file) and not _NOT_DATA.fullmatch(file)]
    layout: Layout = {}
    for configuration in declared or [{}]:
        folder = f"{configuration['data_dir']}/" if configuration.get("data_dir") else ""
        entries = configuration.get("data_files") or "*"
        if isinstance(entries, list) and isinstance(entries[0], dict):
            splits = {entry["split"]: _matching(data, folder, entry["path"]) for entry in entries}
        else:
            splits = _by_name(_matching(data, folder, entries))
        if splits := {split: found for split, found in splits.items() if found}:
            layout[configuration.get("config_name", "default")] = splits
            if configuration.get("default"):
                layout["default"] = splits
    return layout


def _matching(files: list[str], folder: str, patterns: str | list[str]) -> list[str]:
    globs = [patterns] if isinstance(patterns, str) else patterns
    globs = [folder + glob.removeprefix("./").replace("**/", "*") for glob in globs]
    return [file for file in files if any(fnmatchcase(file, glob) for glob in globs)]


def _by_name(files: list[str]) -> dict[str, list[str]]:
    splits = {
        split: [file for file in files if re.search(rf"(?<![a-z])({words})(?![a-z])", file)]
        for split, words in _SPLITS.items()
    }
    return splits if any(splits.values()) else {"train": files}


def _pick(name: str, what: str, asked: str, usual: str, choices: list[str]) -> str:
    chosen = asked or (choices[0] if len(choices) == 1 else usual)
    if chosen not in choices:
        problem = f"has no {what} “{asked}”" if asked else f"has more than one {what}"
        raise UserError(
            f"The data set {name} {problem}. Choose from {', '.join(choices[:40])}, and write it "
            f"as hf:{name}:<configuration>:<split>."
        )
    return chosen


@contextmanager
def _explained(name: str) -> Iterator[None]:
    from huggingface_hub import errors

    token = "set HF_TOKEN to a Hugging Face token that may read it"
    try:
        yield
    except errors.GatedRepoError as error:
        raise UserError(f"The data set {name} is gated. Accept its terms, and {token}.") from error
    except errors.RepositoryNotFoundError as error:
        raise UserError(f"There is no data set {name}. If it is private, {token}.") from error
    except errors.HFValidationError as error:
        raise UserError(f"“{name}” is not a data set's name, such as owner/name.") from error
    # The library's network errors have no common base that is the same in all its versions.
    except Exception as error:
        raise PassingError(
            f"The data set {name} could not be fetched from the Hugging Face Hub: {error}"
        ) from error
