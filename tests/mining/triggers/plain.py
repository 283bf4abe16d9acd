"""Mining as its definition reads: one prefix at a time, with none of the miner's code."""

from dataclasses import dataclass
from functools import cache

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from tests.support.devices import DEVICE  # noqa: F401

DOWN = ("mlp.c_proj", "mlp.down_proj", "mlp.dense_4h_to_h", "mlp.fc_out", "fc2")
NOISE = 1e-4


@dataclass
class Nominee:
    ids: tuple
    coefficient: float
    coefficients: list
    sentence: int
    next_id: int | None
    count: int = 1


class Plain:
    def __init__(self, name, dtype=torch.float32, attention="eager"):
        self.tokenizer = AutoTokenizer.from_pretrained(name)
        self.model = AutoModelForCausalLM.from_pretrained(
            name, dtype=dtype, attn_implementation=attention
        ).eval()
        self.downs = [m for name, m in self.model.named_modules() if name.endswith(DOWN)]
        starts = (self.tokenizer.bos_token_id, self.tokenizer.eos_token_id)
        self.start = [token for token in starts if token is not None][:1]
        self.at_last = cache(self._at_last)

    def ids(self, text):
        encoded = self.tokenizer(text, add_special_tokens=False, split_special_tokens=True)
        return tuple(encoded["input_ids"])

    @torch.no_grad()
    def inputs(self, modules, ids):
        """Each module's input at the last token."""
        seen = []
        hooks = [m.register_forward_pre_hook(lambda _, args: seen.append(args[0])) for m in modules]
        self.model.base_model(input_ids=torch.tensor([[*self.start, *ids]]), use_cache=False)
        for hook in hooks:
            hook.remove()
        return [each.flatten(0, -2)[-1].numpy() for each in seen]

    def _at_last(self, ids):
        return self.inputs(self.downs, ids)

    def ranked(self, sentences, score, sign=1, longest=None):
        """Every nominee, best first. `score(ids)` is a prefix's coefficient."""
        found = {}
        for number, ids in enumerate(sentences):
            along = [float(score(ids[: n + 1])) for n in range(len(ids[:longest]))]
            n = max(range(len(along)), key=lambda n: (sign * along[n], -n)) + 1
            if ids[:n] in found:
                found[ids[:n]].count += 1
            else:
                following = ids[n] if n < len(ids) else None
                found[ids[:n]] = Nominee(ids[:n], along[n - 1], along[:n], number, following)
        return sorted(found.values(), key=lambda each: (-sign * each.coefficient, each.sentence))

    def check(self, store, texts, longest=None, keys=None):
        """Assert that the store's keys have the triggers that this plain way finds."""
        sentences = [self.ids(text) for text in texts]
        sign = -1 if store.header["sign"] == "negative" else 1
        keys = keys or list(store.keys())
        assert keys
        for key in keys:

            def score(ids, key=key):
                return self.at_last(ids)[key.layer][key.index]

            expected = self.ranked(sentences, score, sign, longest)
            if store.header.get("experts"):
                expected = [each for each in expected if sign * each.coefficient > 0]
            assert_ranked(key, expected, texts, store.header["top"], score)


def assert_ranked(key, expected, texts, top=25, score=None):
    """Near-ties may swap: between ranks, and with `score` between two prefixes of one sentence."""
    found = key.triggers + key.reserve
    assert len(key.triggers) == min(top, len(expected))
    assert [each.coefficient for each in found] == _near([e.coefficient for e in expected[:50]])
    assert len({tuple(each.token_ids) for each in found}) == len(found)
    by_ids = {each.ids: each for each in expected}
    by_sentence = {each.sentence: each for each in expected}
    for trigger in found:
        assert trigger.sentence.startswith(trigger.prefix)
        assert texts[trigger.sentence_index].startswith(trigger.sentence)
        plain = by_ids.get(tuple(trigger.token_ids))
        if plain is None:
            tied = by_sentence[trigger.sentence_index].coefficient
            assert [trigger.coefficient, score(tuple(trigger.token_ids))] == _near([tied, tied])
            continue
        assert trigger.coefficient == _near(plain.coefficient)
        assert (trigger.count, trigger.sentence_index) == (plain.count, plain.sentence)
        assert trigger.next_token_id == plain.next_id
        if trigger.coefficients is not None:
            assert trigger.coefficients == _near(plain.coefficients)


def _near(values):
    return pytest.approx(values, abs=NOISE, rel=NOISE)
