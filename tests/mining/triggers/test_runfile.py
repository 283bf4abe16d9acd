import gzip
import json
from collections import Counter

import pytest

from mining.errors import UserError
from mining.triggers.runfile import read_run_file, write_run_file
from mining.triggers.store import TriggerStore
from tests.mining.triggers.runs import mine
from tests.support.tiny import tiny_sentences

TEXTS = [*tiny_sentences(70), "Seán 🙂 中文", '=1+1 "quoted" \\u0000']


@pytest.fixture(scope="module")
def mined(tmp_path_factory, model):
    folder = tmp_path_factory.mktemp("mined")
    store = mine(folder, model, TEXTS, keys_per_layer="4")
    write_run_file(next(folder.glob("*/store")), folder / "run.jsonl")
    return store, (folder / "run.jsonl").read_text(encoding="utf-8")


def read(folder, data):
    (folder / "run.jsonl").write_bytes(data if isinstance(data, bytes) else data.encode())
    read_run_file(folder / "run.jsonl", folder / "store")
    return TriggerStore(folder / "store")


def edited(text, number, change):
    lines = [json.loads(line) for line in text.splitlines()]
    change(lines[number])
    return "\n".join(map(json.dumps, lines))


def first_trigger(**fields):
    return lambda text: edited(text, 1, lambda line: line["triggers"][0].update(fields))


@pytest.mark.parametrize(
    "saved",
    [
        str.encode,
        lambda text: gzip.compress(text.encode()),
        lambda text: text.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: edited(text, 1, lambda line: line.update(added_later=True)),
    ],
)
def test_a_run_file_holds_all_that_its_store_does(tmp_path, mined, saved):
    store, text = mined
    again = read(tmp_path, saved(text))
    assert again.header == store.header
    assert [*again.keys(), *again.decoys()] == [*store.keys(), *store.decoys()]
    assert again.summaries() == store.summaries()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: "", "it is empty"),
        (lambda text: text[: len(text) // 2], "cut short"),
        (lambda text: "\n".join(text.splitlines()[:-1]), "its header promises"),
        (lambda text: gzip.compress(text.encode())[:-40], "gzip data is damaged"),
        (lambda text: text + text.splitlines()[1], "repeats key"),
        (lambda text: edited(text, 0, lambda line: line.update(version=2)), "a newer Keylore"),
        (lambda text: edited(text, 0, lambda line: line.update(format="x")), "“format”"),
        (lambda text: edited(text, 2, lambda line: line.update(layer=9)), "line 3: layer 9"),
        (first_trigger(coefficient=float("nan")), "line 2, triggers.0.coefficient"),
        (first_trigger(prefix="elsewhere"), "not its sentence"),
        (first_trigger(document="a\0b"), "NUL"),
        (first_trigger(token_ids=[1] * 99), "differ in length"),
    ],
)
def test_a_damaged_or_newer_file_is_refused_whole(tmp_path, mined, damage, message):
    with pytest.raises(UserError, match=f"run.jsonl cannot be read as a mined run: .*{message}"):
        read(tmp_path, damage(mined[1]))
    assert [path.name for path in tmp_path.iterdir()] == ["run.jsonl"]


def test_a_store_that_is_cut_short_is_refused(tmp_path, mined):
    read(tmp_path, mined[1])
    whole = (tmp_path / "store").read_bytes()
    for size in (0, 30, len(whole) // 2, len(whole) - 1):
        (tmp_path / "cut").write_bytes(whole[:size])
        with pytest.raises(UserError, match="not a sound trigger store"):
            TriggerStore(tmp_path / "cut")


def test_the_baseline_and_the_search_equal_plain_counts(mined):
    store = mined[0]
    hits = {}
    for key, summary in zip(store.keys(), store.summaries(), strict=True):
        ends = Counter(trigger.token_ids[-1] for trigger in key.triggers)
        repeated = sum(count for count in ends.values() if count >= 3)
        assert summary.last_token_baseline == pytest.approx(repeated / len(key.triggers))
        hits[key.layer, key.index] = sum("old king" in t.prefix for t in key.triggers)
    assert len({summary.last_token_baseline for summary in store.summaries()}) > 2
    assert store.search("OLD king") == sorted(filter(hits.get, hits), key=lambda key: -hits[key])
