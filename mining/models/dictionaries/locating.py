"""Finding dictionaries in a folder or on the Hugging Face Hub, and pinning each to its content.

An id is `owner/repository[/path][@revision]`. The Hub states a large file's SHA-256, so a
dictionary is pinned before its weights are downloaded, and a copy of it has the same digest.
"""

import hashlib
import os
import posixpath
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from itertools import pairwise
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from mining.errors import PassingError, UserError
from mining.models import hub
from mining.models.dictionaries.description import Dictionary, Shapes, array_name
from mining.models.dictionaries.formats import WEIGHTS_FILES, format_of
from mining.models.spec import DictionarySpec
from mining.storable import storable

_HUB_ID = re.compile(r"([\w][\w.-]*/[\w][\w.-]*)(?:/([^@]*))?(?:@([\w./-]+))?")
_PICKLES = (".pt", ".pth", ".bin", ".pkl", ".pickle", ".ckpt", ".pkl.gz")
_EMBEDDINGS = ("embed_tokens", "embed_in", "wte")
_MOST_SETTINGS_BYTES = 2**20


def pin_dictionaries(
    given: Iterable[DictionarySpec], layers: int = 0, width: int = 0
) -> tuple[DictionarySpec, ...]:
    """One for each file of weights, by layer. `layers` and `width` are the model's, or 0."""
    pinned = {
        (one.layer, one.digest): one
        for spec in given
        for one in ([spec] if spec.digest else _pinned(spec.name.strip(), width))
    }
    in_order = [pinned[key] for key in sorted(pinned)]
    for one, other in pairwise(in_order):
        if one.layer == other.layer:
            raise UserError(
                f"“{one.name}” and “{other.name}” are both dictionaries of layer {one.layer}, and "
                "a run takes one a layer. Name the folder of each one that you want."
            )
    if in_order and (last := in_order[-1]).layer >= layers > 0:
        raise UserError(
            f"The dictionary “{last.name}” reads layer {last.layer}, and the model's layers are "
            f"0 to {layers - 1}. It was made for another model."
        )
    return tuple(in_order)


def same_dictionaries(
    made_with: Sequence[DictionarySpec], given: Sequence[DictionarySpec]
) -> tuple[DictionarySpec, ...]:
    """Those that a run was `made_with`: found among the `given`, or else where they were then."""
    if not given:
        return tuple(made_with)
    if not made_with:
        raise UserError("The run is of the model's own keys, and so takes no dictionary.")
    found = {one.digest: one for one in pin_dictionaries(given)}
    for wanted in made_with:
        if wanted.digest not in found:
            raise UserError(
                f"The run's dictionary of layer {wanted.layer}, “{wanted.name}”, is not among "
                "those given. Features mean nothing outside their own dictionary."
            )
    return tuple(found[wanted.digest] for wanted in made_with)


def open_dictionary(spec: DictionarySpec) -> tuple[Dictionary, Path]:
    """A pinned dictionary, downloaded if need be, and its file of weights."""
    described = _describe(spec.name, spec.revision)
    path = _download(spec.name, spec.revision)
    if described.digest(_sha256(path)) != spec.digest:
        raise UserError(
            f"The dictionary “{spec.name}” has changed since its run began. Put the same files "
            "back, or start a new run."
        )
    return described, path


@contextmanager
def refusing(name: str) -> Iterator[None]:
    """Completes the messages that call a dictionary “it”."""
    try:
        yield
    except PassingError:
        raise
    except UserError as error:
        # It may quote a setting, and so hold what no database takes.
        raise UserError(storable(f"The dictionary “{name}” cannot be used: {error}")) from error


def _pinned(name: str, model_width: int) -> Iterator[DictionarySpec]:
    commit, files = _listing(name)
    if not (weights := sorted(file for file in files if format_of(posixpath.basename(file)))):
        pickles = any(file.endswith(_PICKLES) for file in files)
        raise UserError(
            f"“{name}” holds no dictionary: Keylore looks for {WEIGHTS_FILES}."
            + (" Pickled weights can run code, and are never read." if pickles else "")
        )
    # sparsify's sets may begin with one for the embeddings, which are no layer.
    in_layers = [file for file in weights if PurePosixPath(file).parent.name not in _EMBEDDINGS]
    for file in in_layers or weights:
        described = _describe(file, commit)
        if not commit:
            with refusing(file):
                width = described.check_shapes(_shapes(Path(file)))[1]
                if model_width and described.reads_residual_width and width != model_width:
                    raise wrong_width(described, width, model_width)
        content = files[file] or _sha256(_download(file, commit))
        yield DictionarySpec(file, commit, described.digest(content), described.layer)


def wrong_width(described: Dictionary, own: int, model: int) -> UserError:
    return UserError(
        f"its width is {own:,}, and this model's at {described.site} is {model:,}. It was made "
        "for another model or site."
    )


def _listing(name: str) -> tuple[str, Mapping[str, str]]:
    """The commit, if it is on the Hub, and each file with its SHA-256 if stated."""
    if name and os.path.exists(path := os.path.abspath(os.path.expanduser(name))):  # noqa: PTH100, PTH110, PTH111
        return "", dict.fromkeys(_files_under(Path(path)), "")
    if ".." in name or not (match := _HUB_ID.fullmatch(name)):
        raise UserError(
            f"There is no folder “{name}”, and it is not a Hugging Face id such as "
            "EleutherAI/sae-pythia-70m-32k/layers.3.mlp."
        )
    repository, inside = match[1], (match[2] or "").strip("/")
    is_file = format_of(posixpath.basename(inside))
    folder = posixpath.dirname(inside) if is_file else inside
    commit, files = hub.list_files(repository, match[3], folder)
    wanted = [file for file in files if file == inside or not is_file]
    return commit, {f"{repository}/{file}": files[file] for file in wanted}


def _files_under(path: Path) -> Iterator[str]:
    if not path.is_dir():
        yield str(path)
    for parent, _, names in walk_dictionaries(path):
        yield from (str(Path(parent, name)) for name in names)


def walk_dictionaries(path: Path) -> Iterator[tuple[str, list[str], list[str]]]:
    """Like `os.walk`, over the folders that are searched."""
    # A set is often gathered as links to its layers' folders. One may lead back up.
    for parent, folders, names in os.walk(path, followlinks=True):
        above = {each.resolve() for each in (Path(parent), *Path(parent).parents)}
        shown = (name for name in folders if not name.startswith((".", "__MACOSX")))
        folders[:] = [name for name in shown if Path(parent, name).resolve() not in above]
        yield parent, folders, names


def _describe(name: str, commit: str) -> Dictionary:
    with refusing(name):
        if not (describe := format_of(posixpath.basename(name))):
            raise UserError(f"it is none of {WEIGHTS_FILES}.")
        if not commit and not Path(name).is_file():
            raise UserError("it is not on this machine.")
        return describe(PurePosixPath(name), partial(_beside, name, commit))


def _beside(name: str, commit: str, file: str) -> bytes | None:
    wanted = posixpath.normpath(posixpath.join(posixpath.dirname(name), file))
    path: Path | None = Path(wanted)
    if commit:
        path = hub.fetch_file(*_in_repository(wanted, commit)) if wanted.count("/") > 1 else None
    if not (path and path.is_file()):
        return None
    if path.stat().st_size > _MOST_SETTINGS_BYTES:
        raise UserError(f"its {file} is larger than 1 MB.")
    return path.read_bytes()


def _in_repository(name: str, commit: str) -> tuple[str, str, str]:
    owner, repository, file = name.split("/", 2)
    return f"{owner}/{repository}", commit, file


def _download(name: str, commit: str) -> Path:
    if not commit:
        return Path(name)
    if not (path := hub.fetch_file(*_in_repository(name, commit))):
        raise UserError(f"“{name}” is not on the Hugging Face Hub.")
    return path


def _sha256(path: Path) -> str:
    status = path.stat()
    return _hashed(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(maxsize=1024)
def _hashed(path: Path, *version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _shapes(path: Path) -> Shapes:
    """Read from the file's headers alone."""
    from safetensors import safe_open

    with damaged(path):
        if path.suffix != ".npz":
            file: Any = safe_open(path, "numpy")
            return {name: tuple(file.get_slice(name).get_shape()) for name in file.keys()}
        shapes = {}
        with zipfile.ZipFile(path) as archive:
            for name in archive.namelist():
                with archive.open(name) as member:
                    np.lib.format.read_magic(member)
                    shape, _, dtype = np.lib.format.read_array_header_1_0(member)
                if dtype.hasobject:
                    raise UserError(f"its “{name}” is a pickle, which can run code.")
                shapes[array_name(name)] = shape
        return shapes


@contextmanager
def damaged(path: Path) -> Iterator[None]:
    from safetensors import SafetensorError

    try:
        yield
    except (SafetensorError, zipfile.BadZipFile, ValueError, TypeError, EOFError) as error:
        raise UserError(
            f"its {path.name} is damaged, or only a pointer to the weights ({error})."
        ) from error
