"""The shell of a `.keylore` file: a zip of `header.json` and tables."""

import errno
import json
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from mining.errors import UserError
from mining.files import atomic_path
from mining.json_depth import TooDeep, parse_json

SUFFIX = ".keylore"
HEADER = "header.json"
MAX_HEADER_BYTES = 2**24
_NAME_AT = 30
"""Where a zip names its first member."""


def is_container(path: Path) -> bool:
    """Whether it begins as one, however sound it is otherwise."""
    with path.open("rb") as file:
        start = file.read(_NAME_AT + len(HEADER))
    if not start.startswith(b"PK"):
        return False
    try:
        with _damage_explained(), zipfile.ZipFile(path) as archive:
            return HEADER in archive.namelist()
    except UserError:
        return start[_NAME_AT:] == HEADER.encode()


def write_container(
    path: Path, header: Mapping[str, Any], members: Mapping[str, Callable[[IO[bytes]], None]]
) -> None:
    """Members carry no date, so the same contents give the same bytes."""
    with atomic_path(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        text = json.dumps(header, ensure_ascii=False, allow_nan=False, indent=1)
        archive.writestr(zipfile.ZipInfo(HEADER), text)
        for name, write in members.items():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                write(member)


class Container:
    """Its errors are the end of a sentence, for the caller to name the file."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        if self._member(HEADER).file_size > MAX_HEADER_BYTES:
            raise UserError(f"its {HEADER} is over {MAX_HEADER_BYTES // 2**20} MB.")
        try:
            self.header: dict[str, Any] = parse_json(self.read(HEADER), f"its {HEADER}")
        except TooDeep:
            raise
        except ValueError as error:
            raise UserError(f"its {HEADER} is not JSON.") from error
        if not isinstance(self.header, dict):
            raise UserError(f"its {HEADER} is not a JSON object.")

    @property
    def checksums(self) -> list[int]:
        return [member.CRC for member in self._archive.infolist()]

    def read(self, name: str) -> bytes:
        """Whole, since only then is its checksum compared."""
        member = self._member(name)
        with _damage_explained():
            return self._archive.read(member)

    def _member(self, name: str) -> zipfile.ZipInfo:
        if name not in self._archive.namelist():
            raise UserError(f"it has no {name}.")
        return self._archive.getinfo(name)


@contextmanager
def read_container(path: Path) -> Iterator[Container]:
    with _damage_explained():
        archive = zipfile.ZipFile(path)
    with archive:
        yield Container(archive)


@contextmanager
def _damage_explained() -> Iterator[None]:
    damage = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, ValueError)
    try:
        yield
    except (*damage, OSError) as error:
        # A damaged offset is a seek to before the file's start. Any other is the disk's fault.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        raise UserError("it is damaged or cut short.") from error
