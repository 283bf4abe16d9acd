"""The `.keylore` run file."""

import io
import random
import zipfile
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mining.errors import UserError
from mining.triggers import columns, compact
from mining.triggers.runfile import is_run_file, read_run_file, write_run_file
from mining.triggers.store import TriggerStore
from mining.triggers.storing import write_store
from tests.mining.triggers.runs import mine
from tests.mining.triggers.tables import edited, put
from tests.support.factories import key_records
from tests.support.tiny import tiny_sentences

TEXTS = ["Seán 🙂 中文", *tiny_sentences(35)]


@pytest.fixture(scope="module")
def run(tmp_path_factory, model):
    """Of two precisions, and with per-token coefficients for some keys and ranks only."""
    folder = tmp_path_factory.mktemp("compact")
    mine(folder, model, TEXTS, keys_per_layer="all", dtype="bfloat16", sign="negative")
    next(folder.glob("*/store")).rename(folder / "store")
    write_run_file(folder / "store", folder / "run.keylore")
    return folder / "run.keylore"


def contents(path):
    store = TriggerStore(path)
    return store.header, [*store.keys(), *store.decoys()], store.summaries()


def loaded(path, folder):
    read_run_file(path, folder / "loaded")
    return contents(folder / "loaded")


def test_it_holds_what_json_lines_does(tmp_path, run, monkeypatch):
    monkeypatch.setattr(compact, "_KEYS_AT_ONCE", 7)
    write_run_file(run.with_name("store"), tmp_path / "pieces.KEYLORE")
    write_run_file(run.with_name("store"), tmp_path / "run.jsonl")
    wanted = contents(run.with_name("store"))
    assert loaded(tmp_path / "run.jsonl", tmp_path) == wanted
    assert loaded(tmp_path / "pieces.KEYLORE", tmp_path) == loaded(run, tmp_path) == wanted
    assert run.stat().st_size < (tmp_path / "run.jsonl").stat().st_size / 10


def test_uneven_keys_survive(tmp_path):
    records = key_records(2, 2)
    records[0] = replace(records[0], triggers=[], reserve=[], flags=["dead", "few_triggers"])
    records[1] = replace(records[1], triggers=records[1].triggers[:3], lower=records[2].reserve[:2])
    write_store(tmp_path / "store", {"model": "m", "sentences": 9, "prefixes": 9}, records)
    write_run_file(tmp_path / "store", tmp_path / "run.keylore")
    assert loaded(tmp_path / "run.keylore", tmp_path)[1] == records


def test_any_parquet_reader_finds_the_triggers(run):
    with zipfile.ZipFile(run) as file:
        sentences, keys, triggers = (
            pq.read_table(io.BytesIO(file.read(f"{name}.parquet"))).to_pylist()
            for name in ("sentences", "keys", "triggers")
        )
    assert len({sentence["sentence_index"] for sentence in sentences}) == len(sentences)
    found = [
        (keys[t["key"]]["index"], s["text"][: s["ends"][t["length"] - 1]], t["scored_in"])
        for t in triggers
        for s in [sentences[t["sentence"]]]
    ]
    assert found == [
        (key.index, t.prefix, t.scored_in)
        for key in contents(run.with_name("store"))[1]
        for t in key.triggers + key.reserve + key.lower
    ]


def test_a_file_that_another_program_saved_again_reads_the_same(tmp_path, run):
    def widened(table):
        return pa.Table.from_pylist([row | {"note": "mine"} for row in table.to_pylist()])

    again = edited(run, tmp_path / "again", sentences=widened, keys=widened, triggers=widened)
    assert loaded(again, tmp_path) == loaded(run, tmp_path)


def with_column(name, make):
    return lambda table: table.drop_columns(name).append_column(name, [make(table[name])])


@pytest.mark.parametrize(
    ("member", "edit", "message"),
    [
        ("header", lambda header: header | {"version": 2}, "newer Keylore"),
        ("header", lambda header: header | {"model": ""}, "header.json, model"),
        ("header", lambda header: header | {"other": "a\0"}, "NUL"),
        ("header", lambda header: header | {"key_count": 97}, "promises 97"),
        ("header", lambda header: header | {"top": 24}, "row 24, group: a key has at most 24"),
        ("header", lambda header: b"[" * 99, "more than 64 deep"),
        ("header", lambda header: b"{", "not JSON"),
        ("keys", lambda table: None, "it has no keys.parquet"),
        ("keys", lambda table: b"PAR1", "not a sound Parquet table"),
        ("keys", lambda table: table.slice(0, 0), "it has no keys"),
        ("keys", lambda table: table.drop_columns("flags"), "no column “flags”"),
        ("keys", put("layer", 5, 2), "row 5, layer: it must be from 0 to 1"),
        ("keys", put("layer", 5, None), "row 5, layer: it is empty"),
        ("keys", put("index", 5, 4), "row 5, index: it repeats"),
        ("keys", put("index", 5, None), "either “index” or “decoy”"),
        ("keys", put("index", 5, -1), "row 5, index: it must be 0 or more"),
        ("keys", put("index", 5, 2**31), "index: its values do not fit"),
        ("keys", put("index", 5, 5.5), "index: its values do not fit"),
        ("keys", put("decoy", 5, "random_prefixes"), "either “index” or “decoy”"),
        ("keys", put("decoy", -1, "fake"), "decoy: it is none of"),
        ("keys", put("flags", 5, ["dead", "odd"]), "row 5, flags: an item is none of"),
        ("keys", put("active_share", 5, 1.5), "from 0 to 1"),
        ("keys", put("edges", 5, [0.0]), "one more edge"),
        ("keys", with_column("layer", lambda c: c.cast(pa.string()).to_pylist()), "do not fit"),
        ("sentences", put("text", 2, ""), "row 2, text: it is empty"),
        ("sentences", put("text", 0, "Seán 🙂 中"), "row 0, ends: a token lies outside"),
        ("sentences", put("document", 2, "a\0b"), "row 2, document: the text holds a NUL"),
        ("sentences", put("token_ids", 2, [1]), "differ in length"),
        ("sentences", put("token_ids", 2, lambda rows: [None, *rows[2][1:]]), "an item is empty"),
        ("sentences", put("token_ids", 2, lambda rows: [-1, *rows[2][1:]]), "0 or more"),
        ("sentences", put("ends", 2, lambda rows: [0, *rows[2][1:]]), "does not follow"),
        ("triggers", put("key", 9, 500), "row 9, key: it must be from 0"),
        ("triggers", put("key", 9, 1), "row 10, key: the rows must be in the order"),
        ("triggers", put("sentence", 9, 36), "row 9, sentence"),
        ("triggers", put("length", 9, 0), "row 9, length"),
        ("triggers", put("length", 9, 999), "its sentence is shorter"),
        ("triggers", put("coefficient", 9, float("nan")), "a finite number"),
        ("triggers", put("coefficient", 9, 1e39), "a finite number"),
        ("triggers", put("coefficients", 9, [0.0] * 99), "one for each token"),
        ("triggers", put("count", 9, 0), "1 or more"),
        ("triggers", put("rank", 9, 3), "ranks must count up"),
        ("triggers", put("group", 9, "lower"), "must go triggers, reserve, lower"),
        ("triggers", put("scored_in", 9, "int4"), "none of float32"),
    ],
)
def test_a_damaged_file_is_refused_whole(tmp_path, run, member, edit, message):
    damaged = edited(run, tmp_path / "bad.keylore", **{member: edit})
    with pytest.raises(UserError, match=f"bad.keylore cannot be read as a mined run: .*{message}"):
        read_run_file(damaged, tmp_path / "store")
    assert not (tmp_path / "store").exists()


@pytest.mark.parametrize(("module", "limit"), [(compact, "MAX_CELLS"), (columns, "MAX_VALUES")])
def test_a_file_past_a_limit_is_refused(tmp_path, run, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 1000)
    with pytest.raises(UserError, match="over 1,000"):
        read_run_file(run, tmp_path / "store")


@pytest.mark.slow
def test_a_file_that_is_cut_short_or_has_a_changed_byte_is_never_misread(tmp_path, run):
    data, rng, path = run.read_bytes(), random.Random(0), tmp_path / "bad.keylore"
    for length in 100, len(data) // 2, len(data) - 1:
        path.write_bytes(data[:length])
        assert is_run_file(path)
        with pytest.raises(UserError, match="damaged or cut short"):
            read_run_file(path, tmp_path / "store")
    read_run_file(run, tmp_path / "sound")
    # A zip's own records are at its start and its end.
    places = [
        *range(0, 40, 3),
        *rng.sample(range(len(data)), 8),
        *range(len(data) - 260, len(data), 5),
    ]
    for place in places:
        path.write_bytes(data[:place] + bytes([data[place] ^ 255]) + data[place + 1 :])
        try:
            read_run_file(path, tmp_path / "store")
        except UserError:
            continue
        assert (tmp_path / "store").read_bytes() == (tmp_path / "sound").read_bytes()
