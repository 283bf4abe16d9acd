"""`keylore analyze`, from its flags to a file that can be imported."""

import json
import re
from contextlib import nullcontext

import pytest
from click.testing import CliRunner

from annotate.cli.main import main
from mining.analyses import ablation, local
from mining.analyses.result import is_result, read_result
from mining.errors import UserError
from mining.triggers.job import Mining
from tests.support.steps import request_for
from tests.support.tiny import tiny_model, tiny_sentences

FIELDS = {
    "ablation": {"first", "last", "random"},
    "values": {"agreement", "shuffled_agreement", "median_rank"},
    "composition": {"active", "zero_agreement", "residual_matches_output"}
    | {"residual", "agreement", "ffn", "composition"},
}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return tiny_model(tmp_path_factory.mktemp("model"))


@pytest.fixture
def corpus(tmp_path):
    path = tmp_path / "corpus.txt"
    path.write_text("\n".join(tiny_sentences(12)), encoding="utf-8")
    return path


def keylore(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments])


def analyze(name, model, out, *flags):
    done = keylore("analyze", name, "--model", model, "--out", out, *flags)
    assert done.exit_code == 0, done.output
    assert done.stdout == ""
    return read_result(out)


@pytest.mark.parametrize("name", FIELDS)
def test_each_analysis_writes_its_fields_and_leaves_nothing_else(tmp_path, model, corpus, name):
    result = analyze(name, model, tmp_path / "out.json", "--corpus", corpus, "--split", "lines")
    assert (result["analysis"], result["source"]["sentences"]) == (name, 12)
    assert len(result["revision"]) == 40
    assert [layer["layer"] for layer in result["layers"]] == [0, 1]
    assert all(type(layer[field]) is float for layer in result["layers"] for field in FIELDS[name])
    assert {path.name for path in tmp_path.iterdir()} == {"corpus.txt", "out.json"}


@pytest.mark.parametrize(
    ("name", "flags", "table", "said"),
    [
        (
            "composition",
            ["--corpus"],
            "id,text\n1,the cat sat\n2,\n",
            ["Text taken from column text.", "Rows with no text: 1", "sentences 1."],
        ),
        (
            "recall",
            ["--top-rank", "1000", "--facts"],
            "subject,answer,template\ncat,mat,the {} sat on the\n",
            ["facts 1."],
        ),
    ],
)
def test_it_says_how_the_file_was_read(tmp_path, model, name, flags, table, said):
    (path := tmp_path / "table.csv").write_text(table, encoding="utf-16")
    done = keylore("analyze", name, "--model", model, "--out", tmp_path / "o.json", *flags, path)
    assert re.search(r"Read 1 file as .*, in utf-16", done.stderr), done.stderr
    assert [line for line in said if line not in done.stderr] == []


@pytest.mark.parametrize("name", ["ablation", "values"])
def test_a_run_file_gives_what_mining_afresh_gives(tmp_path, model, corpus, name):
    flags = ["--corpus", corpus, "--keys-per-layer", "5", "--sign", "negative"]
    assert keylore("mine", "--model", model, "--out", tmp_path / "run.jsonl", *flags).exit_code == 0
    afresh = analyze(name, model, tmp_path / "afresh.json", *flags)
    reused = analyze(name, model, tmp_path / "reused.json", "--triggers", tmp_path / "run.jsonl")
    assert (reused["layers"], reused["sign"]) == (afresh["layers"], "negative")
    assert reused["options"] == afresh["options"], "the run's settings, not the defaults"
    assert not list(tmp_path.glob(".*"))


def test_mistakes_get_a_message_and_no_file(tmp_path, model, corpus):
    empty = tmp_path / "empty.txt"
    empty.write_text("\n", encoding="utf-8")
    for name, flags, message in [
        ("values", [], "Give --corpus"),
        ("values", ["--corpus", corpus, "--triggers", corpus], "not both"),
        ("values", ["--triggers", corpus, "--sign", "negative"], "--sign or --triggers, not both"),
        ("values", ["--triggers", corpus], "corpus.txt"),
        ("values", ["--corpus", corpus, "--keys", "0:999"], "999"),
        ("values", ["--corpus", corpus, "--out", corpus], "is an input too"),
        ("ablation", ["--corpus", empty], "corpus is empty"),
        ("composition", ["--corpus", empty], "corpus is empty"),
        ("composition", ["--corpus", corpus, "--prefixes", "0"], "--prefixes"),
    ]:
        done = keylore("analyze", name, "--model", model, "--out", tmp_path / "out.json", *flags)
        assert isinstance(done.exception, SystemExit)
        assert message in done.stderr
        assert {path.name for path in tmp_path.iterdir()} == {"corpus.txt", "empty.txt"}


def test_an_unreadable_model_is_refused_before_any_mining(tmp_path, monkeypatch):
    model = tiny_model(tmp_path / "model", "opt", do_layer_norm_before=False)
    monkeypatch.setattr(Mining, "plan", lambda *_: pytest.fail("it mined"))
    with pytest.raises(UserError, match="not simply added"):
        local.analyse_locally(
            request_for("values", tmp_path, model, ["A b."]), tmp_path / "out.json", nullcontext
        )


def test_an_interrupted_analysis_repeats_neither_mining_nor_finished_shards(
    tmp_path, monkeypatch, model
):
    monkeypatch.setattr(ablation, "SHARD_TRIGGERS", 10)
    measure, measured = ablation.Ablation.measure, []

    def run(sentences, name, stop_at=None):
        def counted(*arguments):
            if len(measured) == stop_at:
                raise KeyboardInterrupt
            measured.append(1)
            return measure(*arguments)

        measured.clear()
        monkeypatch.setattr(ablation.Ablation, "measure", counted)
        request = request_for("ablation", tmp_path, model, sentences, keys_per_layer="3")
        local.analyse_locally(request, tmp_path / name, lambda _: nullcontext(lambda *_: None))
        return json.loads((tmp_path / name).read_text(encoding="utf-8")), len(measured)

    clean, shards = run(tiny_sentences(12), "clean.json")
    for name in ("same.json", "changed.json"):
        with pytest.raises(KeyboardInterrupt):
            run(tiny_sentences(12), name, stop_at=2)
        assert not (tmp_path / name).exists()
    assert run(tiny_sentences(9), "changed.json")[0]["source"]["sentences"] == 9
    monkeypatch.setattr(Mining, "plan", lambda *_: pytest.fail("it mined again"))
    assert run(tiny_sentences(12), "same.json") == (clean, shards - 2)


@pytest.fixture(scope="module")
def sound(tmp_path_factory, model):
    folder = tmp_path_factory.mktemp("sound")
    (folder / "corpus.txt").write_text("\n".join(tiny_sentences(5)), encoding="utf-8")
    return analyze("values", model, folder / "out.json", "--corpus", folder / "corpus.txt")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_result_saved_again_by_another_tool_still_reads(tmp_path, sound, encoding):
    path = tmp_path / "again.json"
    text = json.dumps(dict(reversed(sound.items())), indent=2, ensure_ascii=False)
    path.write_text(text, encoding=encoding, newline="\r\n")
    assert is_result(path)
    assert read_result(path) == sound


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda r: r.update(version=2), "needs a newer Keylore"),
        (lambda r: r.update(format="other"), "format"),
        (lambda r: r.update(analysis=["values"]), "is none of ablation"),
        (lambda r: r.update(model="a\0b"), "model"),
        (lambda r: r.update(model="\ud800"), "not Unicode"),
        (lambda r: r.update(layers=[]), "layers"),
        (lambda r: r["layers"].reverse(), "not in order from 0 to 1"),
        (lambda r: r["layers"][1].update(layer=2), "not in order from 0 to 1"),
        (lambda r: r["layers"][1].pop("agreement"), "layers.1.agreement: Field required"),
        (lambda r: r["layers"][0].update(agreement=3.5), "layers.0.agreement"),
        (lambda r: r["layers"][0].update(agreement="0.1"), "layers.0.agreement"),
        (lambda r: r["layers"][0].update(median_rank=float("nan")), "not sound JSON"),
        (lambda r: r["promoted"]["vocabulary"].pop(), "outside the vocabulary"),
        (lambda r: r["promoted"]["layers"][0]["agrees"].pop(), "differ in length"),
    ],
)
def test_a_damaged_result_is_refused_with_the_place(tmp_path, sound, damage, message):
    result = json.loads(json.dumps(sound))
    damage(result)
    (tmp_path / "bad.json").write_text(json.dumps(result), encoding="utf-8")
    with pytest.raises(UserError, match=f"bad.json cannot be read as an analysis: .*{message}"):
        read_result(tmp_path / "bad.json")


@pytest.mark.parametrize(
    "content", [b"", b"[]", b"{}\n{}", pytest.param(b"[" * 10**5, id="deep"), b"\x89PNG"]
)
def test_other_files_are_not_results(tmp_path, content):
    (tmp_path / "other").write_bytes(content)
    assert not is_result(tmp_path / "other")
    with pytest.raises(UserError):
        read_result(tmp_path / "other")
