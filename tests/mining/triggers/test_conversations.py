"""Records in windows, and conversations through a chat template, against a plain pass."""

import json
import random

import numpy as np
import pytest
from tokenizers import processors

from mining.analyses.attention.job import Attention
from mining.analyses.composition import Composition
from mining.corpus import CorpusSummary
from mining.corpus.conversations import Conversation
from mining.errors import UserError
from mining.models import encoding
from mining.models.spec import ModelSpec
from mining.records import ROLES
from mining.runner import run_locally
from mining.triggers import maxima
from mining.triggers.merging import merge_parts
from mining.triggers.runfile import read_run_file, write_run_file
from mining.triggers.splitting import mine_part
from mining.triggers.store import TriggerStore
from mining.triggers.templating import ChatTemplate
from mining.work import Request
from tests.mining.corpus.test_conversations import printed
from tests.mining.triggers.plain import DEVICE, Plain
from tests.mining.triggers.test_merging import assert_same
from tests.support.tiny import END, TEMPLATE, tiny_conversations, tiny_model, tiny_tokenizer

TALKS = tiny_conversations(14) + tiny_conversations(2)
WINDOW = 63


@pytest.fixture(scope="module")
def chat(tmp_path_factory):
    words = tiny_tokenizer(chat_template=TEMPLATE)
    return tiny_model(tmp_path_factory.mktemp("chat"), tokenizer=words, n_positions=WINDOW + 1)


def request_for(folder, model, rows, kind="mine", split="sentences", dtype="float32", **options):
    corpus = folder / "corpus.jsonl"
    name = "text" if isinstance(rows[0], str) else "messages"
    corpus.write_text("\n".join(json.dumps({name: row}) for row in rows), encoding="utf-8")
    spec = ModelSpec(str(model), dtype=dtype, device=DEVICE)
    return Request(kind, spec, options, (str(corpus),), {"split": split})


def mined(folder, *arguments, **options):
    run_locally(request_for(folder, *arguments, **options), folder / "store")
    return TriggerStore(folder / "store")


def templated(plain, talk):
    """Each token's id and role, None for the template's, from the tokenizer's own rendering."""
    words = plain.tokenizer
    text = words.apply_chat_template(talk, tokenize=False)
    found = words(text, add_special_tokens=False, return_offsets_mapping=True)
    assert found["input_ids"] == words.apply_chat_template(talk, return_dict=False)
    owners, end = [None] * len(text), 0
    for turn in talk:
        start = text.index(f"{turn['role']}\n{turn['content']}", end) + len(turn["role"]) + 1
        end = start + len(turn["content"])
        owners[start:end] = [turn["role"]] * len(turn["content"])
    roles = [next(filter(None, owners[a:b]), None) for a, b in found["offset_mapping"]]
    assert found["input_ids"][:1] == plain.start
    return list(zip(found["input_ids"], roles, strict=True))[1:]


def prefixes_of(records, window):
    """For each window, its prefixes that may nominate: ids, role, record and next id."""
    for number, tokens in enumerate(records):
        ids = [*(id for id, _ in tokens), None]
        for first in range(0, len(tokens), window):
            own = range(first, min(first + window, len(tokens)))
            yield [
                (tuple(ids[first : n + 1]), tokens[n][1], number, ids[n + 1])
                for n in own
                if tokens[n][1] is not None
            ]


def check(store, plain, records, window):
    windows = [each for each in prefixes_of(records, window) if each]
    prefixes = [prefix for each in windows for prefix in each]
    assert store.header["prefixes"] == len(prefixes)
    assert (store.header["sentences"], store.header["cut_tokens"]) == (len(records), 0)
    for key in store.keys():

        def score(ids, key=key):
            return float(plain.at_last(ids)[key.layer][key.index])

        best = [max(each, key=lambda prefix: score(prefix[0])) for each in windows]
        named = [prefix[0] for prefix in best]
        first = [prefix for n, prefix in enumerate(best) if prefix[0] not in named[:n]]
        wanted = sorted(first, key=lambda prefix: -score(prefix[0]))[:50]
        found = key.triggers + key.reserve
        scores = [score(prefix[0]) for prefix in wanted]
        assert [t.coefficient for t in found] == pytest.approx(scores, abs=1e-4)
        assert {
            (tuple(t.token_ids), t.role, t.sentence_index, t.next_token_id): t.count for t in found
        } == {prefix: named.count(prefix[0]) for prefix in wanted}
        top = found[0]
        along = [score(tuple(top.token_ids[: n + 1])) for n in range(len(top.token_ids))]
        assert top.coefficients in (None, pytest.approx(along, abs=1e-4))
        active = np.mean([score(prefix[0]) > 0 for prefix in prefixes])
        assert key.activity.active_share == pytest.approx(active, abs=1.5 / len(prefixes))
        assert key.activity.sampled == len(prefixes)
    allowed = {prefix[:2] for prefix in prefixes}
    for each in [*store.keys(), *store.decoys()]:
        for trigger in each.triggers + each.reserve + each.lower:
            assert (tuple(trigger.token_ids), trigger.role) in allowed
            assert trigger.prefix == plain.tokenizer.decode(trigger.token_ids)


@pytest.mark.parametrize("pooling", [False, True])
def test_conversations_equal_a_plain_pass(tmp_path, monkeypatch, chat, pooling):
    monkeypatch.setattr(maxima, "_WIDE", 1 if pooling else 10**6)
    monkeypatch.setenv("KEYLORE_SHARD_TOKENS", "300")
    store, plain = mined(tmp_path, chat, TALKS, keys_per_layer="3"), Plain(chat)

    records = [templated(plain, talk) for talk in TALKS]
    check(store, plain, records, WINDOW)
    assert store.header["long_records"] == sum(len(each) > WINDOW for each in records) > 0
    assert store.header["rendering"] == "template"


@pytest.mark.weights
def test_a_real_chat_model_equals_a_plain_pass(tmp_path):
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    talks = [
        [{"role": "user", "content": "user"}, {"role": "assistant", "content": "if x:\n    y\n"}],
        [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "\nWhy not?"}],
    ]
    store, plain = mined(tmp_path, name, talks, keys="0:5,12:100,29:7"), Plain(name)

    check(store, plain, [templated(plain, talk) for talk in talks], 4095)
    rendered = [plain.tokenizer.apply_chat_template(talk, tokenize=False) for talk in talks]
    assert printed(tmp_path / "corpus.jsonl", "--model", name) == rendered


def test_records_run_whole_in_windows(tmp_path, chat):
    texts = [
        "\n" + "\n    ".join(turn["content"] for turn in talk * 2) + " \n" for talk in TALKS[:6]
    ]
    store, plain = mined(tmp_path, chat, texts, split="records", keys_per_layer="3"), Plain(chat)

    check(store, plain, [[(id, "") for id in plain.ids(text)] for text in texts], WINDOW)
    assert "consecutive windows" in " ".join(store.header["notes"])


def test_a_model_with_no_template_reads_plain_turns(tmp_path, model, plain):
    talk = [{"role": "user", "content": "the ship"}, {"role": "judge", "content": "the war"}]
    store = mined(tmp_path, model, [talk])

    assert store.header["prefixes"] == len(plain.ids(" the ship the war"))
    assert store.header["rendering"] == "plain"
    assert "no chat template" in " ".join(store.header["notes"])
    found = [key.triggers[0] for key in store.keys()]
    assert {(each.sentence, each.role) for each in found} == {
        ("user: the ship\njudge: the war", role) for role in ("user", "other")
    }


def test_parts_and_run_files_keep_a_run_of_conversations(tmp_path, chat):
    whole, request = mined(tmp_path, chat, TALKS), request_for(tmp_path, chat, TALKS)
    parts = [tmp_path / f"{number}.keylore" for number in (1, 2)]
    for number, part in enumerate(parts, 1):
        mine_part(request, number, 2, part)
    merge_parts(parts, tmp_path / "merged")

    assert_same(TriggerStore(tmp_path / "merged"), whole)
    for name in ("run.jsonl", "run.keylore"):
        write_run_file(tmp_path / "store", tmp_path / name)
        read_run_file(tmp_path / name, tmp_path / f"{name}.store")
        again = TriggerStore(tmp_path / f"{name}.store")
        assert [*again.keys(), *again.decoys()] == [*whole.keys(), *whole.decoys()]


def test_rescoring_reads_the_templated_ids(tmp_path, chat):
    store, plain = mined(tmp_path, chat, TALKS, dtype="bfloat16", keys="0:3,1:7"), Plain(chat)
    for key in store.keys():
        scores = [plain.at_last(tuple(t.token_ids))[key.layer][key.index] for t in key.triggers]
        assert [t.coefficient for t in key.triggers] == pytest.approx(scores, abs=1e-4)
        assert all(t.role for t in key.triggers)


def test_analyses_read_every_window(tmp_path, chat):
    plain, request = Plain(chat), request_for(tmp_path, chat, TALKS, "composition")
    records = [templated(plain, talk) for talk in TALKS]
    allowed = {(p[0], p[3]) for each in prefixes_of(records, WINDOW) for p in each}
    drawn = Composition(request).sample(CorpusSummary(), lambda _: None)
    assert len(drawn) == len(TALKS)
    assert {(tuple(each["ids"]), each["next"]) for each in drawn} <= allowed

    text = "the ship\n  " * 20
    request = request_for(tmp_path, chat, [text], "attention", "records", max_tokens=10)

    (shard,) = Attention(request).plan(tmp_path, lambda _: None)
    windows = json.loads(shard.path.read_text(encoding="utf-8"))["sentences"]
    assert tuple(id for each in windows for id in each["ids"]) == plain.ids(text)


def applied(source, *contents, tools=()):
    words = tiny_tokenizer(chat_template=source)
    turns = [{"role": ("user", "assistant")[n % 2], "content": c} for n, c in enumerate(contents)]
    talk = Conversation.of(turns, list(tools))
    found = ChatTemplate.of(words, 0).apply(words.backend_tokenizer, talk, "a.jsonl, line 1")
    said = [words.decode(found.ids[found.roles == ROLES.index(r)]) for r in ("user", "assistant")]
    assert found.text == words.decode(found.ids)
    return found, said


def test_a_special_token_in_a_message_or_a_tool_is_text():
    source = TEMPLATE + "{{ tools | tojson }}"
    found, said = applied(source, f"a {END} b", END, tools=[{"name": END}])
    assert said == [f"a {END} b", END]
    assert found.ids.tolist().count(0) == applied(TEMPLATE, "a", "b")[0].ids.tolist().count(0) == 3
    assert found.text.endswith(f'[{{"name": "{END}"}}]')


@pytest.mark.parametrize(
    ("shown", "wanted", "lost"),
    [
        ("m.content | trim", ["user", "hm</think>\nyes"], 0),
        ("m.content.split('</think>')[-1].lstrip()", ["user\n", "yes"], 0),
        ("m.content.split('</think>')[0]", [" user\n", "hm"], 0),
        ("m.content if m.content.startswith('hm') else ''", ["", "hm</think>\nyes"], 1),
    ],
)
def test_content_is_found_in_a_template_that_changes_it(shown, wanted, lost):
    source = "{% for m in messages %}#\n{{ SHOWN }}{{ eos_token }}{% endfor %}"
    found, said = applied(source.replace("SHOWN", shown), " user\n", "hm</think>\nyes")
    assert (said, found.lost_turns) == (wanted, lost)


def test_a_refusal_names_the_conversation():
    with pytest.raises(UserError, match=r"a\.jsonl, line 1: Roles must alternate\. Mend"):
        applied("{{ raise_exception('Roles must alternate') }}", "a")


@pytest.mark.parametrize("seed", range(5))
def test_a_long_text_in_pieces_has_the_tokens_of_the_whole(monkeypatch, seed):
    backend = tiny_tokenizer().backend_tokenizer
    bits = ["the", " ship", "\n", "    ", "\t", " 🙂", "中", "1914", "."]
    text = "".join(random.Random(seed).choices(bits, k=900))
    ((ids, spans),) = encoding.encode_all(backend, [text])
    backend.post_processor = processors.ByteLevel(trim_offsets=True)
    monkeypatch.setattr(encoding, "_PIECE_CHARACTERS", 200)
    monkeypatch.setattr(encoding, "_OVERLAP", 30)

    found, offsets = encoding.encode_whole(backend, text)

    assert (found.tolist(), list(map(tuple, offsets.tolist()))) == (ids, spans)


def test_a_template_that_can_print_the_date_is_owned_up_to():
    def account(source):
        return ChatTemplate(source, source, {}, {}, None).account

    assert "date" in account("{{ strftime_now('%d %b %Y') }}" + TEMPLATE)
    assert "date" not in account(TEMPLATE)
