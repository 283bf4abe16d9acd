"""Data sets on the Hugging Face Hub, named `hf:<data set>[:<configuration>[:<split>]]`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Any

from mining.corpus.summary import CorpusSummary
from mining.errors import PassingError, UserError

PRESETS = {"wikitext-103": "hf:Salesforce/wikitext:wikitext-103-raw-v1:train"}

_SUFFIXES = [
    ".parquet",
    ".arrow",
    ".jsonl",
    ".ndjson",
    ".json",
    ".csv",
    ".tsv",
    ".conllu",
    ".txt",
    ".zip",
]
"""Those that Keylore reads, the likeliest to be the data first."""
_NOT_DATA = re.compile(r"(.*/)?(requirements\.txt|LICENSE[^/]*|state\.json)")
_ELSEWHERE = re.compile(r"::|://|^[/~]|(^|/)\.\.(/|$)")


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
        root = f"hf://datasets/{name}@{info.sha}"
        found = _resolve(root, name, info.card_data or {}, configuration, split, api.endpoint)
    files = [file.removeprefix(f"{root}/") for file in found]
    files = [file for file in files if not _NOT_DATA.fullmatch(file)]
    if not files:
        raise UserError(
            f"The data set {name} has no data files. Keylore does not run loading scripts."
        )
    summary.data_sets[name] = info.sha or ""
    # As `datasets` does, since the same rows are often offered in a second format.
    usual = max(_SUFFIXES, key=lambda suffix: sum(_has(file, suffix) for file in files))
    for file in files:
        if not _has(file, usual):
            summary.count("skipped_files", f"{name}/{file} is not {usual}, as the split is")
            continue
        with _explained(name):
            path = api.hf_hub_download(name, file, repo_type="dataset", revision=info.sha)
        yield f"{name}/{file}", Path(str(path))


def _has(file: str, suffix: str) -> bool:
    return suffix in PurePosixPath(file).suffixes


def _resolve(
    root: str, name: str, card: Any, configuration: str, split: str, endpoint: str
) -> list[str]:
    """The split's files, by the rules of `datasets`.

    Not through its builders, which refuse CoNLL-U and splits of unlike formats, and which follow
    a card's patterns to any address or local path.
    """
    from datasets import DownloadConfig, data_files
    from datasets.utils.metadata import MetadataConfigs

    access = DownloadConfig(storage_options={"hf": {"endpoint": endpoint}})
    try:
        declared = MetadataConfigs.from_dataset_card_data(card) or MetadataConfigs(default={})
        usual = declared.get_default_config_name() or ""
    except (ValueError, TypeError) as error:
        raise UserError(f"The card of the data set {name} cannot be read: {error}") from error
    asked = usual if configuration == "default" and usual else configuration
    chosen = declared[_pick(name, "configuration", asked, usual, list(declared))]
    folder = f"{root}/{_inside(name, chosen.get('data_dir') or '')}".rstrip("/")
    try:
        splits = (
            data_files.sanitize_patterns(chosen["data_files"])
            if chosen.get("data_files")
            else data_files.get_data_patterns(folder, access)
        )
    except FileNotFoundError:
        return []
    found: list[str] = []
    for pattern in splits[_pick(name, "split", split, "train", list(map(str, splits)))]:
        with suppress(FileNotFoundError):
            found += data_files.resolve_pattern(_inside(name, pattern), folder, _SUFFIXES, access)
    return list(dict.fromkeys(found))


def _inside(name: str, pattern: str) -> str:
    if _ELSEWHERE.search(pattern):
        raise UserError(f"The card of the data set {name} names files outside it: {pattern:.100}")
    return pattern.removeprefix("./")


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
    except UserError:
        raise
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
