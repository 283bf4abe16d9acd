"""Asking the Hugging Face Hub about a model or a dictionary, with its failures in plain words."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mining.errors import PassingError, UserError

_TOKEN = "set HF_TOKEN to an access token (or run `hf auth login`) for the server and its workers"
_TOKENIZER_SETTINGS = ("tokenizer_config.json", "special_tokens_map.json", "added_tokens.json")
_TOKENIZER_FILES = ("tokenizer.json", *_TOKENIZER_SETTINGS)


def fetch_config(name: str, revision: str | None) -> tuple[Path, str]:
    """The repository's config.json and the commit it came from. The cache serves when offline."""
    from huggingface_hub import hf_hub_download

    with _explained(name):
        path = Path(hf_hub_download(name, "config.json", revision=revision))
    return path, path.parent.name


def has_file(name: str, commit: str, filename: str) -> bool:
    from huggingface_hub import errors, get_hf_file_metadata, hf_hub_url, try_to_load_from_cache

    cached = try_to_load_from_cache(name, filename, revision=commit)
    if cached is not None:
        return isinstance(cached, str)
    with _explained(name):
        try:
            get_hf_file_metadata(hf_hub_url(name, filename, revision=commit))
        except errors.EntryNotFoundError:
            return False
        except (errors.GatedRepoError, errors.RepositoryNotFoundError):
            raise
        except Exception as error:
            # Offline, a file may be cached under another of its names, so this is not final.
            if _status(error) in (403, 404) or _any_weights_cached(name, commit):
                return False
            raise
    return True


def tokenizer_is_cached(name: str, commit: str | None) -> bool:
    """Whether each of its files is in the cache, or is recorded there as not existing."""
    from huggingface_hub import try_to_load_from_cache

    main, *others = (
        try_to_load_from_cache(name, filename, revision=commit) for filename in _TOKENIZER_FILES
    )
    return isinstance(main, str) and None not in others


def fetch_tokenizer(name: str, commit: str) -> None:
    """transformers takes a file that it fails to fetch for absent, and so may lose the BOS."""
    from huggingface_hub import hf_hub_download

    for filename in _TOKENIZER_FILES:
        if has_file(name, commit, filename):
            with _explained(name):
                hf_hub_download(name, filename, revision=commit)


def list_files(name: str, revision: str | None, folder: str) -> tuple[str, dict[str, str]]:
    """The commit, and each file under a dictionary's folder with its SHA-256, if the Hub states
    that. The cache serves when offline."""
    from huggingface_hub import HfApi, constants

    try:
        with _explained(name, "dictionary"):
            commit = HfApi().repo_info(name, revision=revision, timeout=30).sha or ""
            tree = HfApi().list_repo_tree(name, folder or None, recursive=True, revision=commit)
            large = {entry.path: entry.lfs for entry in tree if hasattr(entry, "lfs")}
        return commit, {path: lfs.sha256 if lfs else "" for path, lfs in large.items()}
    except PassingError:
        home = Path(constants.HF_HUB_CACHE, f"models--{name.replace('/', '--')}")
        for root in sorted(home.glob("snapshots/*"), key=os.path.getmtime, reverse=True):
            paths = [path for path in (root / folder).rglob("*") if path.is_file()]
            if paths and revision in (None, root.name):
                return root.name, {path.relative_to(root).as_posix(): "" for path in paths}
        raise


def fetch_file(name: str, commit: str, filename: str) -> Path | None:
    """One of a dictionary's, or None if it has no such file. The cache remembers both."""
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    if (cached := try_to_load_from_cache(name, filename, revision=commit)) is not None:
        return Path(cached) if isinstance(cached, str) else None
    with _explained(name, "dictionary"), suppress(errors.RemoteEntryNotFoundError):
        return Path(hf_hub_download(name, filename, revision=commit))
    return None


def _any_weights_cached(name: str, commit: str) -> bool:
    folder = fetch_config(name, commit)[0].parent
    return any(path.suffix in (".safetensors", ".bin") for path in folder.iterdir())


def _status(error: BaseException | None) -> int | None:
    while error is not None:
        if (response := getattr(error, "response", None)) is not None:
            return int(response.status_code)
        error = error.__cause__
    return None


@contextmanager
def _explained(name: str, what: str = "model") -> Iterator[None]:
    from huggingface_hub import errors

    try:
        yield
    except errors.HFValidationError as error:
        raise UserError(
            f"“{name}” is neither a folder nor a Hugging Face id such as openai-community/gpt2."
        ) from error
    except errors.GatedRepoError as error:
        raise UserError(
            f"“{name}” is gated. Accept its licence on the Hugging Face Hub, then {_TOKEN}."
        ) from error
    except errors.RevisionNotFoundError as error:
        raise UserError(f"The {what} “{name}” has no such revision.") from error
    # The Hub's client lets its HTTP library's own errors through, and has changed that library.
    except Exception as error:
        status = _status(error)
        if status in (401, 403, 404):
            lacking = "config.json" if what == "model" else "such folder"
            raise UserError(
                f"The {what} “{name}” was not found on the Hugging Face Hub, or has no "
                f"{lacking}. Check the spelling. If it is private or gated, {_TOKEN}."
            ) from error
        if isinstance(error, OSError) and error.errno and error.filename:
            raise
        raise PassingError(
            f"The {what} “{name}” is not in this machine's cache, and the Hugging Face Hub "
            f"could not be reached ({status or type(error).__name__}). "
            f"Check the connection, or name a folder that holds the {what}."
        ) from error
