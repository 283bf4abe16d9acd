"""The zip file behind a study archive and a backup: members, and a manifest that vouches for each.

Equal contents give equal bytes. Members are only ever read by name, never unpacked in bulk.
"""

import hashlib
import json
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import IO, Any
from uuid import UUID

from annotate.exports.meter import Meter, Progress
from mining.corpus import limits
from mining.errors import UserError
from mining.json_depth import TooDeep, parse_json

MANIFEST = "manifest.json"
_TITLES = {"keylore.study": "study archive", "keylore.backup": "backup"}
_ADVICE = {
    "keylore.study": " It is a study archive, which “keylore import” reads.",
    "keylore.backup": " It is a backup, which “keylore restore” reads.",
}
_CHUNK = 1 << 20
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, ValueError)


def json_line(value: Any) -> bytes:
    # JSON leaves these three as they are, and many readers take them for line breaks.
    text = _ENCODER.encode(value)
    if not text.isascii():
        text = re.sub("[\x85\u2028\u2029]", lambda mark: f"\\u{ord(mark[0]):04x}", text)
    return f"{text}\n".encode()


def _plain(value: Any) -> str:
    # Django's own encoder would cut times to the millisecond.
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, UUID):
        return str(value)
    raise TypeError(f"{type(value).__name__} has no form in JSON")


_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=_plain)


def file_chunks(file: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(file.read, _CHUNK), b"")


def open_member(archive: zipfile.ZipFile, name: str) -> IO[bytes]:
    """A new member, with nothing in its entry that depends on the clock or the system."""
    entry = zipfile.ZipInfo(name)
    entry.compress_type, entry.create_system = zipfile.ZIP_DEFLATED, 3
    entry.external_attr = 0o100644 << 16
    return archive.open(entry, "w", force_zip64=True)


class PackageWriter:
    def __init__(self, archive: zipfile.ZipFile, meter: Meter) -> None:
        self._archive, self._meter = archive, meter
        self.digests: dict[str, str] = {}

    def add(self, name: str, chunks: Iterable[bytes]) -> None:
        digest = hashlib.sha256()
        with open_member(self._archive, name) as member:
            for chunk in self._meter.megabytes(chunks):
                digest.update(chunk)
                member.write(chunk)
        self.digests[name] = digest.hexdigest()


@contextmanager
def write_package(
    out: IO[bytes], about: dict[str, Any], progress: Progress | None = None
) -> Iterator[PackageWriter]:
    """`about` starts the manifest, and gives at least `format` and `version`."""
    with zipfile.ZipFile(out, "w") as archive:
        writer = PackageWriter(archive, Meter(progress, "packing"))
        yield writer
        with open_member(archive, MANIFEST) as member:
            member.write(json.dumps(about | {"sha256": writer.digests}, indent=2).encode())


class Damaged(UserError):
    def __init__(self, name: str, reason: object) -> None:
        super().__init__(f"{name} is damaged, so nothing was read from it: {reason}.")


class PackageReader:
    def __init__(
        self,
        archive: zipfile.ZipFile,
        manifest: dict[str, Any],
        name: str,
        trusted: bool,
        meter: Meter,
    ) -> None:
        self._archive, self.manifest, self.name, self._meter = archive, manifest, name, meter
        self._trusted = trusted
        self._longest_line = -1 if trusted else limits.MAX_LINE_CHARACTERS
        self.members: list[str] = list(manifest["sha256"])

    def open(self, member: str) -> IO[bytes]:
        if member not in self.manifest["sha256"]:
            raise Damaged(self.name, f"it has no {member}")
        return self._archive.open(member)

    def copy(self, member: str, target: Path) -> None:
        with self.open(member) as source, target.open("wb") as copy:
            copy.writelines(self._meter.megabytes(file_chunks(source)))

    def rows(self, member: str) -> Iterator[dict[str, Any]]:
        with self.open(member) as file:
            lines = iter(partial(file.readline, self._longest_line), b"")
            for number, line in enumerate(self._meter.megabytes(lines), 1):
                try:
                    # A backup holds whatever was once accepted, and must open whole.
                    row = json.loads(line) if self._trusted else parse_json(line, "it")
                except TooDeep as error:
                    reason = f"{member}, line {number}: {error}".removesuffix(".")
                    raise Damaged(self.name, reason) from error
                except (ValueError, RecursionError):
                    row = None
                if not isinstance(row, dict):
                    raise Damaged(self.name, f"{member}, line {number} is not a row of JSON")
                yield row


@contextmanager
def read_package(
    path: Path,
    name: str,
    format: str,
    version: int,
    *,
    trusted: bool = False,
    progress: Progress | None = None,
) -> Iterator[PackageReader]:
    """Check the whole file first. One that is not `trusted` may unpack only so far."""
    with path.open("rb") as file:
        try:
            archive = zipfile.ZipFile(file)
            size = sum(entry.file_size for entry in archive.infolist())
            if not trusted and size > limits.unpacked_allowance(path.stat().st_size):
                raise UserError(f"{name} unpacks to {size >> 20:,} MB: too much for its size.")
            manifest = _manifest(archive, name, format, version)
            checked = Meter(progress, "checking", size)
            for member, digest in manifest["sha256"].items():
                if _digest(archive, member, checked) != digest:
                    raise Damaged(name, f"{member} has been changed")
        except (*_DAMAGE, OSError, KeyError) as error:
            unopened = str(error) == "File is not a zip file"
            reason = "it is cut short, or is not a zip" if unopened else str(error).strip('".')
            raise Damaged(name, reason) from error
        yield PackageReader(archive, manifest, name, trusted, Meter(progress, "unpacking", size))


def format_of(path: Path) -> str | None:
    """What a file's manifest says that it is, or None if it has none."""
    try:
        with zipfile.ZipFile(path) as archive:
            return str(_read_manifest(archive)["format"])
    except (*_DAMAGE, OSError, KeyError, TypeError):
        return None


def _digest(archive: zipfile.ZipFile, member: str, meter: Meter) -> str:
    digest = hashlib.sha256()
    with archive.open(member) as stream:
        for chunk in meter.megabytes(file_chunks(stream)):
            digest.update(chunk)
    return digest.hexdigest()


def _read_manifest(archive: zipfile.ZipFile) -> Any:
    return parse_json(archive.read(MANIFEST), "its manifest")


def _manifest(archive: zipfile.ZipFile, name: str, format: str, version: int) -> dict[str, Any]:
    title = _TITLES[format]
    manifest = _read_manifest(archive) if MANIFEST in archive.namelist() else None
    if not isinstance(manifest, dict) or manifest.get("format") != format:
        other = isinstance(manifest, dict) and str(manifest.get("format"))
        raise UserError(f"{name} is not a Keylore {title}.{_ADVICE.get(other or '', '')}")
    if not isinstance(manifest.get("version"), int):
        raise Damaged(name, "its manifest gives no version")
    if manifest["version"] > version:
        raise UserError(
            f"{name} is a {title} of version {manifest['version']}, from a newer Keylore. This one "
            f"reads up to version {version}: upgrade it first."
        )
    if not isinstance(manifest.get("sha256"), dict):
        raise Damaged(name, "its manifest lists no members")
    return manifest
