"""`mine --part` and `merge`, as a cluster would run them."""

import json
import shutil
from dataclasses import replace

import pytest
from click.testing import CliRunner

from annotate.cli.main import main
from mining.errors import UserError
from mining.triggers.merging import merge_parts
from mining.triggers.runfile import read_run_file
from mining.triggers.splitting import mine_part
from mining.triggers.store import TriggerStore
from tests.mining.triggers.runs import mine, request_for
from tests.mining.triggers.tables import edited, put
from tests.support.tiny import tiny_model, tiny_sentences

TEXTS = tiny_sentences(110) + tiny_sentences(25)


def keylore(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def parts_of(folder, model, texts, count, name="part", **options):
    """Each part has a shard size of its own, and the corpus is gone afterwards."""
    request = request_for(folder, model, texts, **options)
    files = [folder / f"{name}-{number}.keylore" for number in range(1, count + 1)]
    with pytest.MonkeyPatch.context() as patch:
        for number, file in enumerate(files, 1):
            patch.setenv("KEYLORE_SHARD_TOKENS", str(150 * (number - 1)))
            mine_part(request, number, count, file)
    (folder / "corpus.txt").unlink()
    return files


def assert_same(store, whole):
    def facts(record):
        groups = record.triggers, record.reserve, record.lower
        bare = [[replace(t, coefficient=0, coefficients=None) for t in group] for group in groups]
        return [sorted(map(repr, group)) for group in bare], record.flags, record.decoy

    def numbers(record):
        trails = [value for t in record.triggers for value in t.coefficients or []]
        return [t.coefficient for t in record.triggers + record.reserve] + sorted(trails)

    assert store.header == whole.header
    pairs = zip([*store.keys(), *store.decoys()], [*whole.keys(), *whole.decoys()], strict=True)
    for found, wanted in pairs:
        assert facts(found) == facts(wanted)
        assert numbers(found) == pytest.approx(numbers(wanted), abs=1e-4)
        if wanted.activity:
            assert found.activity.active_share == wanted.activity.active_share
            assert found.activity.edges == pytest.approx(wanted.activity.edges, abs=1e-4)


@pytest.fixture(scope="module")
def parts(tmp_path_factory, model):
    return parts_of(tmp_path_factory.mktemp("parts"), model, TEXTS, 3)


def test_parts_in_any_order_give_the_whole_run(tmp_path, model, parts):
    name = "run.keylore"
    result = keylore("merge", parts[2], parts[0], parts[1], "--out", tmp_path / name)

    assert (result.exit_code, result.stdout) == (0, "")
    assert [path.name for path in tmp_path.iterdir()] == [name]
    read_run_file(tmp_path / name, tmp_path / "store")
    assert_same(TriggerStore(tmp_path / "store"), mine(tmp_path, model, TEXTS))


@pytest.mark.parametrize(
    ("count", "texts", "options"),
    [
        (1, TEXTS[:5], {"keys_per_layer": "all"}),
        (5, TEXTS[:30], {"keys_per_layer": "all", "sign": "negative", "top": 5}),
        (2, [f"Paris capital {end}" for end in TEXTS[:30]] + TEXTS[:3] * 9, {"seed": 4}),
    ],
)
def test_any_number_of_parts_keeps_counts_and_decoys(tmp_path, model, count, texts, options):
    merge_parts(parts_of(tmp_path, model, texts, count, **options), tmp_path / "store")
    assert_same(TriggerStore(tmp_path / "store"), mine(tmp_path, model, texts, **options))


@pytest.mark.slow
def test_a_part_carries_only_the_sentences_that_a_merge_may_need(tmp_path, model, monkeypatch):
    monkeypatch.setattr("mining.triggers.activity._MOST_SCORES", 1)
    texts = [" ".join(text.split()[-4:]) + f" {n}" for n, text in enumerate(tiny_sentences(3000))]
    request, files = request_for(tmp_path, model, texts, keys="1:7"), []
    for number in 1, 2:
        files.append(tmp_path / f"{number}.keylore")
        mine_part(request, number, 2, files[-1])
    merge_parts(files, tmp_path / "store")

    assert_same(TriggerStore(tmp_path / "store"), mine(tmp_path, model, texts, keys="1:7"))
    carried = []
    edited(files[0], tmp_path / "copy", sentences=lambda table: carried.append(len(table)) or table)
    assert carried[0] < 1000


def test_low_precision_is_rescored_by_the_merge(tmp_path, plain, model):
    mined, moved = shutil.copytree(model, tmp_path / "mined"), tmp_path / "moved"
    files = parts_of(tmp_path, mined, TEXTS[:60], 2, dtype="bfloat16")
    mined.rename(moved)

    def merge(*flags):
        return keylore("merge", *files, "--out", tmp_path / "run.jsonl", *flags)

    def merged():
        read_run_file(tmp_path / "run.jsonl", tmp_path / "store")
        return TriggerStore(tmp_path / "store")

    assert "Say where the model is with --model" in merge().stderr
    other = tiny_model(tmp_path / "other", seed=1)
    assert "does not have the weights of" in merge("--model", other).stderr
    assert merge("--rescore", "none").exit_code == 0
    assert {t.scored_in for key in merged().keys() for t in key.triggers} == {"bfloat16"}
    assert merge("--model", moved).exit_code == 0
    assert (merged().header["scored_in"], merged().header["model"]) == ("float32", str(mined))
    for key in merged().keys():
        exact = [plain.at_last(tuple(t.token_ids))[key.layer][key.index] for t in key.triggers]
        assert [t.coefficient for t in key.triggers] == pytest.approx(exact, abs=1e-4)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([0, 2], "Part 2/3 is missing"),
        ([1], "Parts 1/3, 3/3 are missing"),
        ([0, 1, 2, 1], r"Part 2/3 is repeated: .*part-2.keylore and .*part-2.keylore"),
    ],
)
def test_missing_and_repeated_parts_are_named(tmp_path, parts, given, message):
    with pytest.raises(UserError, match=message):
        merge_parts([parts[n] for n in given], tmp_path / "store")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"texts": TEXTS[:9]}, "its corpus's hash is"),
        ({"seed": 1}, "its --seed is 1, not 0"),
        ({"dtype": "float16"}, "its --dtype is 'float16', not 'float32'"),
        ({"model": 1}, "its model's revision is"),
        ({"parts": 4}, "its number of parts is 4, not 3"),
    ],
)
def test_a_part_of_another_run_is_named(tmp_path, model, parts, change, message):
    change = dict(change)
    model = tiny_model(tmp_path / "other", seed=1) if change.pop("model", 0) else model
    texts, count, stray = change.pop("texts", TEXTS), change.pop("parts", 3), tmp_path / "x.keylore"
    mine_part(request_for(tmp_path, model, texts, **change), 1, count, stray)
    with pytest.raises(UserError, match=f"^{stray} is part of another run than .*: {message}"):
        merge_parts([stray, *parts[1:]], tmp_path / "store")


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        ({"header": lambda header: header | {"version": 2}}, "newer Keylore"),
        ({"sentences": put("origin", 3, 0)}, "row 3, origin"),
        ({"sentences": put("sentence_index", 0, 0)}, "it is not in part 2 of 3"),
        ({"keys": put("index", 0, 47)}, "the keys are out of order"),
        ({"keys": lambda table: table.slice(1)}, "its keys are not those of"),
        ({"candidates": put("coefficient", 1, 99.0)}, "order of their ranks"),
        ({"candidates": put("coefficients", 1, None)}, "only if it is traced"),
        ({"candidates": lambda table: table.slice(0, 5)}, "an active key has no candidate"),
        ({"sample": put("coefficients", 0, [1.0])}, "one for each key"),
    ],
)
def test_a_damaged_part_is_named(tmp_path, parts, edits, message):
    damaged = edited(parts[1], tmp_path / "bad.keylore", **edits)
    with pytest.raises(UserError, match=f"bad.keylore cannot be read as a part .*{message}"):
        merge_parts([parts[0], damaged, parts[2]], tmp_path / "store")
    assert not (tmp_path / "store").exists()


def test_a_part_and_a_whole_run_are_not_taken_for_each_other(tmp_path, parts):
    with pytest.raises(UserError, match="only part 2/3 "):
        read_run_file(parts[1], tmp_path / "store")
    keylore("merge", *parts, "--out", tmp_path / "run.keylore")
    (tmp_path / "notes.jsonl").write_text(json.dumps({}), "ascii")
    for name, message in ("run.keylore", "a whole run"), ("notes.jsonl", "not a file from"):
        assert message in keylore("merge", tmp_path / name, "--out", tmp_path / "x.jsonl").stderr
    assert "is an input too" in keylore("merge", *parts, "--out", parts[0]).stderr


@pytest.mark.parametrize(
    ("part", "out", "message"),
    [
        ("2/2", "p.keylore", "Wrote p.keylore: part 2/2"),
        ("0/2", "p.keylore", "no part 0/2. Parts count from 1"),
        ("3/2", "p.keylore", "no part 3/2"),
        ("3", "p.keylore", "as I/N"),
        ("1/2", "p.jsonl", "written as a .keylore file"),
        ("4/4", "p.keylore", "only 3 sentences. Use fewer parts"),
    ],
)
def test_the_part_flag(tmp_path, model, monkeypatch, part, out, message):
    monkeypatch.chdir(tmp_path)
    request_for(tmp_path, model, TEXTS[:3])
    usual = ["--model", model, "--corpus", "corpus.txt", "--split", "lines"]
    result = keylore("mine", *usual, "--part", part, "--out", out)
    assert message in result.stderr
    assert len(list(tmp_path.iterdir())) == (1 if result.exit_code else 2)
    assert (result.exit_code == 0) == message.startswith("Wrote")
