"""Keeping the server paths that a browser names inside KEYLORE_ALLOWED_PATHS."""

import os
from pathlib import Path

from django.conf import settings

from mining.corpus.hub import is_data_set
from mining.errors import UserError

_PRIVATE = ("secret_key", "keylore.sqlite3")


def confine_path(name: str) -> Path:
    """The real path behind `name`. A refusal is the same whether or not anything is there."""
    allowed: list[Path] = settings.KEYLORE_ALLOWED_PATHS
    if not allowed:
        raise UserError(
            f"“{name}” is a path on the server, and no folders are open to Keylore. Whoever runs "
            "it can name them in KEYLORE_ALLOWED_PATHS."
        )
    try:
        # A relative name is read from the first folder, never from where the server was started.
        path = Path(os.path.realpath(allowed[0] / Path(name).expanduser()))
        inside = any(path.is_relative_to(folder) for folder in allowed)
        exists = inside and path.exists()
    except (OSError, ValueError, RuntimeError) as error:
        raise UserError(f"“{name}” cannot be used as a path.") from error
    if exists:
        return path
    if inside:
        raise UserError(f"There is no file or folder “{name}” on the server.")
    raise UserError(
        f"“{name}” is outside the folders that KEYLORE_ALLOWED_PATHS opens to Keylore: "
        f"{', '.join(map(str, allowed))}."
    )


def confine_model(name: str) -> str:
    """A Hugging Face id as it is, or the real path of a folder that may be used."""
    name = name.strip()
    if name.startswith(("/", ".", "~")) or ".." in name or name.count("/") > 1:
        return str(confine_path(name))
    # These never raise, whatever the name holds.
    if any(os.path.isdir(folder / name) for folder in settings.KEYLORE_ALLOWED_PATHS[:1]):  # noqa: PTH112
        return str(confine_path(name))
    # transformers would read an id that happens to be a relative path as that path.
    return str(confine_path(str(Path.cwd() / name))) if os.path.lexists(name) else name


def confine_corpus(location: str) -> str:
    """A data set's name as it is, or the real path of a file or folder that may be used."""
    location = location.strip()
    try:
        if is_data_set(location):
            return location
    except (OSError, ValueError) as error:
        raise UserError(f"“{location}” is not a data set's name.") from error
    path = confine_path(location)
    home: Path = settings.KEYLORE_HOME
    if home.is_relative_to(path) or (path.parent == home and path.name.startswith(_PRIVATE)):
        raise UserError(f"“{location}” holds Keylore's own database or key, so it is not read.")
    if not (path.is_file() or path.is_dir()):
        raise UserError(f"“{location}” is neither an ordinary file nor a folder.")
    return str(path)
