"""Sparse dictionaries that a browser or the API names or uploads."""

import os
import re
import secrets
import shutil
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from django.conf import settings
from django.core.files import File

from annotate.runs.confinement import confine_path
from annotate.storage import files
from mining.corpus import limits
from mining.errors import UserError
from mining.models.dictionaries.formats import SETTINGS_FILES, WEIGHTS_FILES, format_of
from mining.models.dictionaries.locating import walk_dictionaries
from mining.models.spec import DictionarySpec

MOST_NAMED = 200
_MOST_MEMBERS = 10_000


def confine_dictionary(name: str) -> str:
    """A Hugging Face id as it is, or the real path of a folder that may be used."""
    name = name.strip()
    bases = (*settings.KEYLORE_ALLOWED_PATHS[:1], Path.cwd())
    # `lexists` never raises, whatever the name holds.
    here = next((base / name for base in bases if os.path.lexists(base / name)), None)
    if name.startswith(("/", ".", "~")) or ".." in name or "/" not in name:
        return _confined_folder(name)
    return _confined_folder(str(here)) if here else name


def _confined_folder(name: str) -> str:
    """Links to folders are followed, so each must stay inside too."""
    path = confine_path(name)
    for parent, folders, _ in walk_dictionaries(path):
        for link in filter(Path.is_symlink, (Path(parent, each) for each in folders)):
            confine_path(str(link))
    return str(path)


@contextmanager
def given_dictionaries(
    names: Sequence[str], uploads: Sequence["File[Any]"] = (), folder: str = ""
) -> Iterator[tuple[DictionarySpec, ...]]:
    """The uploads go into the file store, under `folder`, and stay if the block succeeds."""
    if len(names) > MOST_NAMED:
        raise UserError(f"Name at most {MOST_NAMED} dictionaries, or the folder that holds them.")
    named = [confine_dictionary(name) for name in names if name.strip()]
    root = files.path_of(f"{files.DICTIONARIES}/{secrets.token_hex(8)}")
    try:
        if uploads:
            _keep(uploads, root, folder)
            named.append(str(root))
        yield tuple(map(DictionarySpec, named))
    except BaseException as error:
        files.remove(root)
        if isinstance(error, UserError):
            error.args = (str(error).replace(f"{root}/", "").replace(root.name, "the upload"),)
        raise


def shown_name(name: str) -> str:
    """An upload goes by its own folders, and not by its place in the file store."""
    return re.sub(rf"^.*?\b{files.DICTIONARIES}/[0-9a-f]{{16}}/", "", name)


def too_large() -> str:
    return (
        f"An upload can be at most {limits.MAX_UPLOAD_BYTES / 2**30:g} GB, unpacked. Put the "
        "dictionary on the server and name its path, or name its Hugging Face id."
    )


def _keep(uploads: Sequence["File[Any]"], root: Path, folder: str) -> None:
    room, has_weights = limits.MAX_UPLOAD_BYTES, False
    try:
        for name, size, content in (each for upload in uploads for each in _members(upload)):
            if (room := room - size) < 0:
                raise UserError(too_large())
            path = root.joinpath(*_safe_parts(f"{folder}/{name}"))
            if path.exists():
                raise UserError(f"Two uploads are called “{name}”. Upload their folders as a zip.")
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as kept:
                shutil.copyfileobj(content, kept)
            files.make_durable(path.parent, [path])
            has_weights |= bool(format_of(path.name))
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise UserError(f"The zip is damaged or encrypted: {error}.") from error
    except OSError as error:
        raise UserError(f"The upload could not be saved: {error.strerror or error}.") from error
    if not has_weights:
        raise UserError(
            f"The upload holds no dictionary: Keylore looks for {WEIGHTS_FILES}. Pickled weights "
            "are never read."
        )


def _members(upload: "File[Any]") -> Iterator[tuple[str, int, IO[bytes]]]:
    """Each file that belongs to a dictionary, with its size. Zip reads no further than that."""
    name = upload.name or ""
    if _is_wanted(name):
        yield name, upload.size, upload
    elif name.lower().endswith(".zip"):
        with zipfile.ZipFile(upload) as archive:
            if len(members := archive.infolist()) > _MOST_MEMBERS:
                raise UserError(f"{name} holds more than {_MOST_MEMBERS:,} files.")
            wanted = [member for member in members if _is_wanted(member.filename)]
            if sum(member.file_size for member in wanted) > limits.MAX_UPLOAD_BYTES:
                raise UserError(too_large())
            for member in wanted:
                with archive.open(member) as content:
                    # A zip of a folder's contents is named after the folder.
                    yield f"{name[:-4]}/{member.filename}", member.file_size, content


def _is_wanted(path: str) -> bool:
    name = re.split(r"[/\\]", path)[-1]
    return name in SETTINGS_FILES or bool(format_of(name))


def _safe_parts(path: str) -> list[str]:
    """Folders' names are kept, since some formats record a dictionary's site only there."""
    parts = (re.sub(r"[\x00-\x1f\ud800-\udfff]", "_", part) for part in re.split(r"[/\\]", path))
    return [safe for part in parts if (safe := part.strip().lstrip("."))]
