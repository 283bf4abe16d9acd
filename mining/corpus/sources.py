"""From what a person names (files, folders, containers, data sets) to single unpacked files."""

import bz2
import gzip
import io
import lzma
import os
import re
import shutil
import sys
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from importlib import import_module
from pathlib import Path, PurePosixPath
from typing import IO, Any

from mining.corpus import hub, limits
from mining.corpus.summary import CorpusSummary
from mining.errors import UserError

_PACKED_SUFFIX = re.compile(r"\.(gz|gzip|zst|zstd|bz2|xz)$", re.IGNORECASE)
_ABOUT_THE_DATA = re.compile(
    r"(readme|licen[cs]e|copying|dataset_infos?)(\.(md|txt|rst|json))?|desktop\.ini", re.IGNORECASE
)
# `datasets` leaves these beside the data, with the same rows changed or chosen.
_CACHED_ROWS = re.compile(r"cache-[0-9a-f]{16}\w*\.arrow|indices\.arrow")
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"
_DAMAGE = (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)


class NotText(UserError):
    """A file that holds no text. Inside a folder or archive it is left out and counted."""


@dataclass(frozen=True)
class Source:
    """One file. It can be opened any number of times until the next source is asked for."""

    name: str
    """For messages and documents' names. It never holds the server's own folders."""
    open: Callable[[], AbstractContextManager[IO[bytes]]]
    named: bool = True
    """Named by the user, rather than found in a folder or archive."""

    @property
    def suffix(self) -> str:
        """The format's ending: `.csv` for `Reviews.CSV.gz`."""
        return PurePosixPath(_PACKED_SUFFIX.sub("", self.name)).suffix.lower()

    def head(self, size: int) -> bytes:
        with self.open() as stream:
            return stream.read(size)

    @contextmanager
    def seekable(self) -> Iterator[IO[bytes]]:
        """The file itself if it is on disk, else a nameless copy."""
        with self.open() as stream:
            if stream.seekable():
                yield stream
                return
            with tempfile.TemporaryFile() as copy:
                shutil.copyfileobj(stream, copy)
                copy.seek(0)
                yield copy


class _Allowance:
    """What all the containers at one depth of a file may unpack to, between them."""

    def __init__(self, name: str, most: int, depth: int = 0) -> None:
        self.name, self.most, self.depth, self._spent = name, most, depth, 0

    @cached_property
    def inner(self) -> "_Allowance":
        return _Allowance(self.name, self.most, self.depth + 1)

    def check(self, more: int) -> None:
        if self._spent + more > self.most:
            raise UserError(
                f"{self.name} unpacks to more than {self.most / 1024**2:,.0f} MB, the limit for a "
                "file of its size. If it really is text, unpack it first."
            )

    def meter(self) -> Callable[[int], None]:
        """For one member: told how far it has been read. Reading it again costs nothing."""
        furthest = 0

        def reach(size: int) -> None:
            nonlocal furthest
            self._spent += max(size - furthest, 0)
            furthest = max(size, furthest)
            self.check(0)

        return reach


def find_sources(names: Iterable[str | Path], summary: CorpusSummary) -> Iterator[Source]:
    """Every file behind `names`, in a fixed order. Nothing is ever unpacked under its own name."""
    names = list(names)
    for name in names:
        if not hub.is_data_set(name) and not (str(name) and Path(name).exists()):
            raise UserError(f"There is no file or folder “{name}”.")
    for name in names:
        path = Path(name)
        if hub.is_data_set(name):
            for label, file in hub.download(str(name), summary):
                yield from _file(file, label, summary, named=True)
        elif path.is_dir():
            yield from _folder(path, summary)
        elif path.is_file():
            yield from _file(path, path.name, summary, named=True)
        else:
            yield from _pipe(path, summary)


def _pipe(path: Path, summary: CorpusSummary) -> Iterator[Source]:
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "piped")
        with path.open("rb") as piped, copy.open("wb") as out:
            shutil.copyfileobj(piped, out)
        yield from _file(copy, path.name, summary, named=True)


def _file(path: Path, name: str, summary: CorpusSummary, *, named: bool) -> Iterator[Source]:
    # A name in another encoding arrives with surrogates, which no database or file would take.
    source = Source(os.fsencode(name).decode(errors="replace"), partial(_open, path), named)
    most = limits.unpacked_allowance(path.stat().st_size)
    yield from _unpack(source, _Allowance(source.name, most), summary)


def _open(path: Path) -> IO[bytes]:
    try:
        return path.open("rb")
    except OSError as error:
        raise UserError(f"{path.name} cannot be read: {error.strerror}.") from error


def _folder(folder: Path, summary: CorpusSummary) -> Iterator[Source]:
    root = folder.resolve()
    for parent, folders, files in os.walk(root):
        folders[:] = sorted(name for name in folders if not _hidden(name))
        linked = [name for name in folders if Path(parent, name).is_symlink()]
        for entry in sorted(files + linked):
            path = Path(parent, entry)
            name = path.relative_to(root).as_posix()
            target = Path(os.path.realpath(path))
            if not target.is_relative_to(root):
                summary.count("skipped_files", f"{name} links outside the folder")
            elif not target.is_file():
                summary.count("skipped_files", f"{name} is not an ordinary file")
            elif _wanted(name, summary):
                yield from _file(target, name, summary, named=False)


def _hidden(part: str) -> bool:
    return part == "__MACOSX" or (part.startswith(".") and part not in (".", ".."))


def _wanted(name: str, summary: CorpusSummary) -> bool:
    path = PurePosixPath(name)
    if any(_hidden(part) for part in path.parts):
        return False
    if _ABOUT_THE_DATA.fullmatch(path.name):
        summary.count("skipped_files", f"{name} describes the data")
        return False
    if _CACHED_ROWS.fullmatch(path.name):
        summary.count("skipped_files", f"{name} is a cache")
        return False
    return True


def _unpack(source: Source, allowance: _Allowance, summary: CorpusSummary) -> Iterator[Source]:
    head = source.head(262)
    if head.startswith(_LFS_POINTER):
        raise UserError(
            f"{source.name} is a Git LFS pointer, not the file itself. Fetch the file with "
            "“git lfs pull” in its repository, or download it from the repository's site."
        )
    inner: Iterable[Source]
    if opener := next((opener for magic, opener in _PACKERS if re.match(magic, head, re.S)), None):
        inner = [replace(source, open=partial(_decompressed, source, opener, allowance.meter()))]
    elif head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        inner = _zip_members(source, allowance, summary)
    elif head[257:] == b"ustar" and b"\0" in head:
        inner = _tar_members(source, allowance, summary)
    else:
        yield source
        return
    if (depth := allowance.depth) == limits.MAX_NESTING:
        raise UserError(f"{source.name} is packed more than {depth} times over. Unpack it first.")
    for member in inner:
        yield from _unpack(member, allowance.inner, summary)


def _zip_members(source: Source, allowance: _Allowance, summary: CorpusSummary) -> Iterator[Source]:
    with source.seekable() as stream, _damage(source.name), zipfile.ZipFile(stream) as archive:
        if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
            problem = f"{source.name} is an office document"
            if source.named:
                raise NotText(f"{problem}. Save it as CSV or plain text first.")
            summary.count("skipped_files", problem)
            return
        entries = sorted(
            (e for e in archive.infolist() if not e.is_dir()), key=lambda e: e.filename
        )
        allowance.check(sum(entry.file_size for entry in entries))
        for entry in entries:
            name = f"{source.name}/{entry.filename}"
            if entry.flag_bits & 1:
                raise UserError(f"{name} needs a password. Unpack it first.")
            if (entry.external_attr >> 16) & 0o170000 == 0o120000:
                summary.count("skipped_files", f"{name} is a link")
            elif _wanted(entry.filename, summary):
                opener = partial(archive.open, entry)
                yield Source(name, partial(_guarded, name, opener, allowance.meter()), named=False)


def _tar_members(source: Source, allowance: _Allowance, summary: CorpusSummary) -> Iterator[Source]:
    with source.seekable() as stream, _damage(source.name), tarfile.open(fileobj=stream) as archive:
        for entry in sorted(archive, key=lambda entry: entry.name):
            name = f"{source.name}/{os.fsencode(entry.name).decode(errors='replace')}"
            if entry.isfile() and _wanted(entry.name, summary):
                opener = partial(archive.extractfile, entry)
                yield Source(name, partial(_guarded, name, opener, allowance.meter()), named=False)
            elif not entry.isfile() and not entry.isdir():
                summary.count("skipped_files", f"{name} is not an ordinary file")


def _zstd() -> Any:
    return import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")


def _open_zstd(packed: IO[bytes]) -> Any:
    # Large corpora, such as Pushshift's, are packed with a window of 2 GB.
    return _zstd().open(packed, options={_zstd().DecompressionParameter.window_log_max: 31})


_PACKERS: list[tuple[bytes, Callable[[IO[bytes]], Any]]] = [
    (rb"\x1f\x8b", gzip.open),
    (rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18", _open_zstd),
    (rb"BZh[1-9]1AY&SY", bz2.open),
    (rb"\xfd7zXZ\x00", lzma.open),
]


@contextmanager
def _decompressed(
    source: Source, opener: Callable[[IO[bytes]], Any], meter: Callable[[int], None]
) -> Iterator[IO[bytes]]:
    with source.open() as packed, _guarded(source.name, lambda: opener(packed), meter) as out:
        yield out


def _guarded(name: str, opener: Callable[[], Any], meter: Callable[[int], None]) -> IO[bytes]:
    with _damage(name):
        return io.BufferedReader(_Guard(name, opener(), meter), 1 << 16)


class _Guard(io.RawIOBase):
    """An unpacking stream that stops at its allowance and says so when it is damaged."""

    def __init__(self, name: str, stream: Any, meter: Callable[[int], None]) -> None:
        self._name, self._stream, self._meter = name, stream, meter
        self._read = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with _damage(self._name):
            size: int = self._stream.readinto(buffer)
        self._read += size
        self._meter(self._read)
        return size

    def close(self) -> None:
        self._stream.close()
        super().close()


@contextmanager
def _damage(name: str) -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, NotImplementedError, _zstd().ZstdError) as error:
        raise UserError(f"{name} is damaged and cannot be unpacked: {error}.") from error
