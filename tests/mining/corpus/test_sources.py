import bz2
import gzip
import io
import lzma
import tarfile
import zipfile

import pyarrow
import pyarrow.parquet
import pytest

from mining.corpus import limits
from mining.corpus.sources import _zstd
from mining.errors import UserError

zstd = _zstd()

TEXTS = [f"Ship number {n} came home." for n in range(400)]
CSV = ("id,text\n" + "".join(f"{n},{text}\n" for n, text in enumerate(TEXTS))).encode()


def zipped(files):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return out.getvalue()


def tarred(content):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w:gz") as archive:
        entry = tarfile.TarInfo("a.csv")
        entry.size = len(content)
        archive.addfile(entry, io.BytesIO(content))
    return out.getvalue()


PACKERS = {
    "a.csv.gz": gzip.compress,
    "a.csv.zst": lambda data: zstd.compress(data[:999]) + zstd.compress(data[999:]),
    "a.csv.bz2": bz2.compress,
    "a.csv.xz": lzma.compress,
    "a.zip": lambda data: zipped({"in/a.csv": data}),
    "b.zip": lambda data: zipped({"a.CSV.gz": gzip.compress(data)}),
    "a.tar.gz": tarred,
}


@pytest.mark.parametrize("name", PACKERS)
def test_containers_are_opened(read, name):
    assert read(name, PACKERS[name](CSV)) == TEXTS


@pytest.mark.parametrize("name", PACKERS)
def test_a_container_that_is_cut_short_is_refused(read, name):
    with pytest.raises(UserError, match="damaged"):
        read(name, PACKERS[name](CSV)[:-40])


@pytest.mark.parametrize("name", PACKERS)
def test_a_container_that_unpacks_too_far_is_refused(read, name, monkeypatch):
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED_BYTES", 1000)
    with pytest.raises(UserError, match="unpacks to more than"):
        read(name, PACKERS[name](b"text\n" + b"Again.\n" * 100_000))


def test_zstd_may_have_a_long_window_but_no_damage(read):
    packer = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 28})
    packed = packer.compress(CSV) + packer.flush()
    assert read("a.csv.zst", packed) == TEXTS
    with pytest.raises(UserError, match="damaged"):
        read("a.csv.zst", packed[:12] + bytes(20) + packed[32:])


def test_containers_nest_only_so_far(read):
    packed = CSV
    for _ in range(limits.MAX_NESTING + 1):
        packed = gzip.compress(packed)
    with pytest.raises(UserError, match="packed more than"):
        read("a.csv.gz", packed)


def test_parquet_is_read_inside_a_zip(read):
    out = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table({"text": TEXTS}), out)
    assert read("a.zip", zipped({"a.parquet": out.getvalue()})) == TEXTS


def test_a_zip_writes_nothing_and_follows_no_link(read, tmp_path):
    link = zipfile.ZipInfo("link.txt")
    link.external_attr = 0o120777 << 16
    files = {"../out.txt": "One.", link: "../secret.txt", "__MACOSX/._out.txt": "Junk."}
    read.folder = tmp_path / "inner"
    read.folder.mkdir()
    assert read("a.zip", zipped(files)) == ["One."]
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a.zip", "inner"]
    assert read.summary.counts["skipped_files"] == 1


def test_an_office_document_is_refused_by_name(read):
    with pytest.raises(UserError, match="is an office document"):
        read("a.xlsx", zipped({"[Content_Types].xml": "<Types/>"}))


def test_a_folder_is_read_in_order_and_never_left(read, tmp_path):
    folder, outside = tmp_path / "corpus", tmp_path / "outside"
    (folder / "sub").mkdir(parents=True)
    outside.mkdir()
    (outside / "secret.txt").write_text("A secret.", encoding="utf-8")
    files = {"b.txt": "Two.", "a.jsonl": '{"text": "One."}', "sub/c.txt": "Three."}
    for name, text in (files | {".hidden": "No.", "README.md": "No.", "x.pdf": "%PDF-1.7"}).items():
        (folder / name).write_text(text, encoding="utf-8")
    (folder / "file.txt").symlink_to(outside / "secret.txt")
    (folder / "folder").symlink_to(outside)
    (folder / "loop").symlink_to(folder)

    assert read.sources([folder]) == ["One.", "Two.", "Three."]
    assert [s.document for s in read.sentences] == ["a.jsonl, line 1", "b.txt", "sub/c.txt"]
    assert (read.summary.files, read.summary.counts["skipped_files"]) == (3, 5)
    assert "file.txt links outside the folder" in read.summary.notes()[-1]
