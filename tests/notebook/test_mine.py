import json
from html.parser import HTMLParser
from pathlib import Path

import pandas
import pytest
import torch
from datasets import Dataset, DatasetDict
from transformers import AutoModel, AutoModelForCausalLM, AutoTokenizer

import keylore
from keylore.inputs import corpus_paths
from tests.mining.triggers.plain import Plain
from tests.support.tiny import tiny_model, tiny_sentences, tiny_tokenizer

MARKUP = "The <img src=x onerror=alert(1)> & $ship$ </table>."
TEXTS = [*tiny_sentences(40), MARKUP]
OPTIONS = {"split": "lines", "keys": "0:3,1:7", "progress": False}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tiny_model(tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="module")
def run(folder):
    return keylore.mine(folder, TEXTS, **OPTIONS)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def found(run):
    return [[(each.prefix, each.coefficient) for each in key.triggers] for key in run]


def test_a_list_of_texts_gives_the_triggers_of_a_plain_pass(folder, run):
    assert run.keys() == [(0, 3), (1, 7)] and len(run) == 2 and (1, 7) in run
    Plain(folder).check(run, TEXTS, keys=list(run))


def test_a_path_a_data_set_and_a_data_frame_give_the_same(folder, run, tmp_path):
    (path := tmp_path / "corpus.txt").write_text("\n".join(TEXTS), "utf-8")
    columns = {"text": TEXTS}
    frame = pandas.DataFrame({"abstract": TEXTS, "mixed": [1, *"a" * 40]}, index=TEXTS[::-1])
    for corpus in (str(path), [path], Dataset.from_dict(columns), frame):
        assert found(keylore.mine(folder, corpus, **OPTIONS)) == found(run)


def test_columns_and_conversations_are_read_in_each_form(tmp_path):
    def read(corpus):
        return [each.text for each in keylore.read_sentences(corpus_paths(corpus, tmp_path))]

    turns = [{"role": "user", "content": "Why?"}, {"role": "assistant", "content": "So."}]
    data = Dataset.from_dict({"messages": [turns]})
    for corpus in (turns, [turns], data[:1], data.to_pandas(), data.to_pandas()["messages"]):
        assert read(corpus) == ["user: Why?\nassistant: So."]
    assert read(pandas.Series(["One.", None, "Two."])) == ["One.", "Two."]


def test_a_model_with_no_head_is_mined_and_none_is_an_options_default(tmp_path):
    model = AutoModel.from_pretrained(tiny_model(tmp_path, "llama"))
    options = OPTIONS | {"keys": (1, 7), "device": None, "dictionary": None}
    run = keylore.mine(model, TEXTS, tokenizer=tiny_tokenizer(), **options)
    Plain(tmp_path).check(run, TEXTS, keys=[run[1, 7]])
    assert not model.config.tie_word_embeddings
    share = run[1, 7].activity.active_share
    assert f"active on {100 * share:.3g}% of prefixes" in run[1, 7]._repr_html_()


def test_a_loaded_model_is_mined_as_it_stands_and_left_as_it_was(folder, run):
    model = AutoModelForCausalLM.from_pretrained(folder, attn_implementation="eager").train()
    tokenizer = AutoTokenizer.from_pretrained(folder)

    def state():
        modules = [(id(m), type(m), m.training, *m._forward_pre_hooks) for m in model.modules()]
        weights = [(p.data_ptr(), p.requires_grad, p.tolist()) for p in model.parameters()]
        settings = model.config.to_dict(), model.config._attn_implementation, tokenizer.padding_side
        return modules, weights, settings, torch.is_grad_enabled(), torch.get_rng_state().tolist()

    before = state()
    loaded = keylore.mine(model, TEXTS, tokenizer=tokenizer, **OPTIONS)
    assert state() == before
    assert found(loaded) == found(run)
    assert loaded.header["weights_fingerprint"] == run.header["weights_fingerprint"]
    assert loaded.header["model"] == f"{folder} (in memory)"
    assert "keylore-" not in json.dumps(loaded.header)

    model.transformer.h[0].mlp.c_fc.weight.data.neg_()
    edited = keylore.mine(model, TEXTS, tokenizer=tokenizer, **OPTIONS)
    assert found(edited) != found(run)
    assert edited.header["weights_fingerprint"] != run.header["weights_fingerprint"]


@pytest.mark.parametrize("name", ["run.keylore", "run.jsonl", "run.jsonl.gz"])
def test_a_saved_run_loads_whole(run, tmp_path, name):
    run.save(tmp_path / name)
    assert list(keylore.load(str(tmp_path / name))) == list(run)


def test_out_saves_it_and_progress_goes_to_standard_error(folder, run, tmp_path, capsys):
    options = OPTIONS | {"keys": [(0, 3), (1, 7)], "progress": True}
    keylore.mine(folder, TEXTS, out=tmp_path / "run.keylore", **options)
    said = capsys.readouterr()
    assert "Running: " in said.err and not said.out
    assert [path.name for path in tmp_path.iterdir()] == ["run.keylore"]
    assert found(keylore.load(tmp_path / "run.keylore")) == found(run)


def test_the_data_frame_has_a_row_a_trigger(folder, run):
    decode = AutoTokenizer.from_pretrained(folder).decode
    rows = run.to_pandas()[["layer", "index", "rank", "prefix", "coefficient", "last_token"]]
    assert rows.to_numpy().tolist() == [
        [key.layer, key.index, rank, each.prefix, each.coefficient, decode(each.token_ids[-1])]
        for key in run
        for rank, each in enumerate(key.triggers)
    ]
    assert len(rows) > 25


@pytest.mark.parametrize("sign", ["positive", "negative"])
def test_a_key_draws_its_text_as_text_and_shades_the_end_that_was_ranked(folder, sign):
    drawn = keylore.mine(
        folder, [MARKUP], sign=sign, **OPTIONS | {"keys": [(1, n) for n in range(20)]}
    )
    key = max(drawn, key=lambda key: len(key.triggers[0].prefix))
    page = Page(html := key._repr_html_())
    assert "<img" in key.triggers[0].prefix and key.triggers[0].prefix[:-8] in page.text
    assert page.tags == {"table", "caption", "b", "tr", "th", "td", "span"}
    assert f'"{key.triggers[0].coefficient:.2f}" style="background:rgba(255,150,0,0.70)' in html
    assert f"most {sign} coefficients" in Page(drawn._repr_html_()).text


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"key_per_layer": 3}, "no option “key_per_layer”"),
        ({"split": "words"}, "split"),
        ({"keys": "9:1"}, "layer"),
        ({"corpus": DatasetDict(train=Dataset.from_dict({"text": TEXTS}))}, "Choose one of train"),
        ({"corpus": iter([__file__])}, "these name files"),
        ({"corpus": [["The", "ship"]]}, "Item 0 of the corpus is of type list"),
        ({"corpus": ["A ship.", Path(__file__)]}, "Item 1 of the corpus is of type .*Path"),
        ({"corpus": []}, "corpus"),
        ({"corpus": 7}, "must be a path"),
        ({"model": torch.nn.Linear(1, 1)}, "not Linear"),
        ({"tokenizer": "gpt2"}, "its own tokenizer"),
    ],
)
def test_a_mistake_is_named(folder, given, cause):
    with pytest.raises(keylore.UserError, match=cause):
        keylore.mine(**{"model": folder, "corpus": TEXTS} | OPTIONS | given)


def test_a_key_that_was_not_mined_says_so(run):
    with pytest.raises(KeyError, match="0:4 was not mined"):
        run[0, 4]
