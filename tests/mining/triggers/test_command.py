import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from annotate.cli.main import main
from mining.triggers.job import Mining
from tests.needs import ROOT
from tests.support.tiny import tiny_sentences

TEXTS = tiny_sentences(60)


@pytest.fixture
def keylore_mine(tmp_path, model, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KEYLORE_SHARD_TOKENS", "100")
    (tmp_path / "corpus.txt").write_text("\n".join(TEXTS), encoding="utf-8")
    usual = ["--model", str(model), "--corpus", "corpus.txt", "--split", "lines"]
    return lambda *flags: CliRunner().invoke(main, ["mine", *usual, "--out", "run.jsonl", *flags])


@pytest.fixture
def shards(monkeypatch):
    """The shards that were begun. The fourth is interrupted."""
    begun, real = [], Mining.run

    def run(self, shard, *others):
        begun.append(shard.name)
        if len(begun) == 4:
            raise KeyboardInterrupt
        real(self, shard, *others)

    monkeypatch.setattr(Mining, "run", run)
    return begun


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_the_file_has_a_header_then_keys_then_decoys(tmp_path, keylore_mine, plain):
    result = keylore_mine("--keys", "1:7, 0:12", "--top", "10")

    assert (result.exit_code, result.stdout) == (0, "")
    header, *lines = map(
        json.loads, (tmp_path / "run.jsonl").read_text(encoding="utf-8").splitlines()
    )
    assert (header["format"], header["version"], header["sentences"]) == ("keylore.triggers", 1, 60)
    assert header["prefixes"] == sum(len(plain.ids(text)) for text in TEXTS)
    assert all(header[name] for name in ("revision", "corpus", "ranking", "dtype", "versions"))
    assert "down projection" in header["hook_point"]
    assert header["start_token_id"] == plain.start[0]
    assert [(line["layer"], line.get("index", line.get("decoy"))) for line in lines] == [
        (0, 12),
        (1, 7),
        *((layer, kind) for kind in ("random_direction", "random_prefixes") for layer in (0, 1)),
    ]
    assert {len(line["triggers"]) for line in lines} == {10}
    assert names(tmp_path) == ["corpus.txt", "run.jsonl"]


def test_an_interrupted_run_resumes_to_the_same_file(tmp_path, keylore_mine, shards):
    assert keylore_mine().exit_code != 0
    assert not (tmp_path / "run.jsonl").exists()

    assert keylore_mine().exit_code == 0
    assert shards[:6] == [f"shard-{n}" for n in (0, 1, 2, 3, 3, 4)]
    assert names(tmp_path) == ["corpus.txt", "run.jsonl"]
    assert keylore_mine("--out", "clean.jsonl").exit_code == 0
    assert (tmp_path / "run.jsonl").read_bytes() == (tmp_path / "clean.jsonl").read_bytes()


@pytest.mark.parametrize("changed", ["corpus", "seed"])
def test_a_changed_run_starts_again(tmp_path, keylore_mine, shards, changed):
    keylore_mine()
    if changed == "corpus":
        (tmp_path / "corpus.txt").write_text("\n".join(reversed(TEXTS)), encoding="utf-8")
    assert keylore_mine("--seed", str(int(changed == "seed"))).exit_code == 0
    assert shards[4] == "shard-0"


@pytest.mark.parametrize(
    ("flags", "corpus", "message"),
    [
        ([], " \n", "The corpus is empty"),
        (["--corpus", "absent.txt"], "A ship.", "absent.txt"),
        (["--model", "./absent"], "A ship.", "no model folder"),
        (["--keys", "0:999"], "A ship.", "no key 0:999"),
        (["--device", "abacus"], "A ship.", "“abacus” cannot be used"),
        (["--out", "corpus.txt"], "A ship.", "is an input too"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_file(tmp_path, keylore_mine, flags, corpus, message):
    (tmp_path / "corpus.txt").write_text(corpus, encoding="utf-8")
    result = keylore_mine(*flags)
    assert result.exit_code == 1
    assert message in result.stderr
    assert names(tmp_path) == ["corpus.txt"]


@pytest.mark.processes
def test_mining_needs_no_library_but_torch_and_transformers(tmp_path, model):
    absent = "annotate celery charset_normalizer conllu django ijson pyarrow pydantic pytest scipy"
    absent += " sentencex sklearn zstandard"
    code = f"""
import sys
sys.modules.update(dict.fromkeys({absent.split()}))
from pathlib import Path
import benchmarks.mining
from mining.models.spec import ModelSpec
from mining.runner import run_locally
from mining.work import Request
model, corpus, out = sys.argv[1:]
run_locally(Request("mine", ModelSpec(model), {{}}, (corpus,), {{"split": "lines"}}), Path(out))
"""
    (tmp_path / "corpus.txt").write_text("\n".join(TEXTS), encoding="utf-8")
    paths = [model, tmp_path / "corpus.txt", tmp_path / "store"]
    subprocess.run([sys.executable, "-c", code, *paths], cwd=ROOT, check=True)
    assert (tmp_path / "store").exists()
