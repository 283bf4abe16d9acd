"""A damaged file gives a clear error or a sound read, never a traceback or a hang.

Set FUZZ_ROUNDS for a longer search. A failure names the seed that made the file.
"""

import gzip
import hashlib
import io
import json
import os
import random
import re
import zipfile
from contextlib import suppress
from dataclasses import asdict

import pyarrow
import pyarrow.parquet
import pytest
from click.testing import CliRunner

from annotate.cli.main import main
from annotate.exports.importing import import_file
from mining.analyses.recall.facts import read_facts
from mining.corpus import CorpusOptions, CorpusSummary, read_sentences
from mining.corpus.conversations import Conversation
from mining.errors import UserError
from mining.triggers.runfile import read_run_file, write_run_file
from mining.triggers.store import TriggerStore
from tests.annotate.conftest import file_store  # noqa: F401
from tests.mining.corpus.test_sources import CSV, PACKERS
from tests.needs import ROOT

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "12"))
CASES, FORMATS = ROOT / "tests" / "cases", ROOT / "tests" / "formats"
PIECES = [
    *(bytes([byte]) for byte in b"\0\t\n\r \"',;|{}[]<>\\.-_0\xff\xc3"),
    *(
        b"\\ud800",
        b"\\u0000",
        b"9" * 5000,
        b"1e999",
        b"NaN",
        b"null",
        b"\xef\xbb\xbf",
        "²٣".encode(),
    ),
]
VALUES = [None, True, -1, 0, 2**70, 1.5, float("inf"), "", "\0", "\ud800", "x", [], [[]], [0], {}]


def damaged(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 6])):
        at, length = rng.randrange(len(data) + 1), rng.choice([0, 1, 1, 4, 40])
        how = rng.randrange(8)
        if how == 0:
            del data[at:]
        elif how == 1:
            data[at:at] = data[rng.randrange(len(data) + 1) :][:length]
        elif how < 5:
            data[at : at + length] = rng.choice(PIECES)
        else:
            data[at : at + length] = rng.randbytes(length)
    return bytes(data)


def with_odd_value(value, rng):
    """JSON with one value somewhere in it changed or gone."""
    if not isinstance(value, dict | list) or not value or rng.random() < 0.1:
        return rng.choice(VALUES)
    value = value.copy()
    place = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if rng.random() < 0.1:
        del value[place]
    else:
        value[place] = with_odd_value(value[place], rng)
    return value


def with_odd_line(data, rng):
    lines = data.splitlines() if data.startswith(b'{"') else [data]
    at = rng.choice([0, rng.randrange(len(lines))])
    lines[at] = json.dumps(with_odd_value(json.loads(lines[at]), rng)).encode()
    return b"\n".join(lines) + b"\n"


def fuzz(read, path, data, damage=None, rounds=ROUNDS):
    for seed in range(rounds):
        rng = random.Random(f"{path.name} {seed}")
        by_value = path.suffix in (".json", ".jsonl") and seed % 2
        path.write_bytes((damage or (with_odd_line if by_value else damaged))(data, rng))
        try:
            with suppress(UserError):
                read(path, rng)
        except Exception as error:
            error.add_note(f"{path.name}, seed {seed}")
            raise


def files(kind):
    found = sorted(path for path in (CASES / kind).rglob("*") if path.is_file())
    return {path.name: path.read_bytes() for path in found}


def parquet():
    out = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table({"n": [1, 2], "text": ["A ship came.", "Né."]}), out)
    return out.getvalue()


CORPORA = {
    **files("corpus"),
    **{name: pack(CSV[:1200]) for name, pack in PACKERS.items()},
    **{name: files("facts")[name] for name in ("known_1000_shape.json", "leftover_y.csv")},
    "prodigy.jsonl": files("agreement")["prodigy.jsonl"],
    "a.parquet": parquet(),
}


@pytest.mark.parametrize("name", CORPORA)
def test_corpora(tmp_path, name):
    def read(path, rng):
        summary = CorpusSummary()
        options = CorpusOptions(split=rng.choice(["sentences", "lines"]), language="de")
        for sentence in read_sentences([path], options, summary):
            if isinstance(sentence.text, Conversation):  # It keeps its line breaks.
                assert name.startswith(("chat_", "sharegpt"))
                assert sentence.text.messages and b"\0" not in sentence.text.encode()
            else:
                assert sentence.text == sentence.text.strip() != ""
                assert not re.search("[\0\n\r]", sentence.text)
            assert all(0 <= w.start <= w.end <= len(sentence.text) for w in sentence.words or ())
            sentence.document.encode()
        json.dumps(summary.as_dict(), ensure_ascii=False).encode()

    fuzz(read, tmp_path / name, CORPORA[name])


@pytest.mark.parametrize("name", files("facts"))
def test_facts(tmp_path, name):
    def read(path, rng):
        for relation in read_facts([path]):
            for fact in relation.facts:
                text, spans = fact.prompt()
                assert fact.answer and {text[a:b] for a, b in spans} == {fact.subject}

    fuzz(read, tmp_path / name, files("facts")[name])


@pytest.mark.parametrize("name", files("agreement"))
def test_ratings(tmp_path, name):
    layouts = ["wide", "long", "transposed", "counts", "confusion"]
    choices = [[], [], ["--level", "interval"], *(["--layout", each] for each in layouts)]

    def read(path, rng):
        words = ["agreement", str(path), "--json", *rng.choice(choices)]
        result = CliRunner().invoke(main, words, catch_exceptions=False)
        if result.exit_code:
            assert (result.stdout, "Error: " in result.stderr) == ("", True)
        else:
            alpha = json.loads(result.stdout, parse_constant=pytest.fail)["krippendorff_alpha"]
            assert alpha["value"] is None or alpha["value"] <= 1 + 1e-9

    fuzz(read, tmp_path / name, files("agreement")[name], rounds=ROUNDS // 2)


@pytest.mark.parametrize("name", ["run.jsonl", "run.keylore"])
def test_run_files(tmp_path, name):
    def read(path, rng=None):
        read_run_file(path, tmp_path / "store")
        store = TriggerStore(tmp_path / "store")
        return [asdict(key) for key in (*store.keys(), *store.decoys())]

    data = gzip.decompress((FORMATS / "run-v1.jsonl.gz").read_bytes())
    if name == "run.jsonl":
        fuzz(read, tmp_path / name, data)
        return
    read(FORMATS / "run-v1.jsonl.gz")
    write_run_file(tmp_path / "store", tmp_path / name)
    sound = read(tmp_path / name)

    def read_the_same(path, rng):
        assert read(path) == sound

    fuzz(read_the_same, tmp_path / name, (tmp_path / name).read_bytes())


def repacked(data, rng):
    """One member has an odd value, and the manifest vouches for it."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members.pop("manifest.json"))
    name = rng.choice([n for n, content in members.items() if content.startswith(b'{"')])
    members[name] = with_odd_line(members[name], rng)
    manifest["sha256"][name] = hashlib.sha256(members[name]).hexdigest()
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for name, content in (members | {"manifest.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)
    return out.getvalue()


@pytest.mark.parametrize("damage", [damaged, repacked])
def test_archives(db, tmp_path, damage):
    data = (FORMATS / "study-v1.zip").read_bytes()
    fuzz(lambda path, rng: import_file(path), tmp_path / "study.zip", data, damage, ROUNDS // 2)
