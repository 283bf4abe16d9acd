import json
import random

import pytest

from mining.json_depth import MAX_JSON_DEPTH, DepthGauge, TooDeep, parse_json


def nested(depth, rng):
    """A value of exactly that depth, among strings that are full of JSON's own marks."""

    def text():
        return "".join(rng.choices('[]{}"\\\\n é中', k=rng.randint(0, 9)))

    value = text()
    for _ in range(depth):
        value = [text(), value, text()] if rng.random() < 0.5 else {text(): value}
    return value


@pytest.mark.parametrize("seed", range(40))
def test_the_limit_is_exact_wherever_the_text_is_cut(seed):
    rng = random.Random(seed)

    def feed(text):
        gauge, at = DepthGauge("It"), 0
        while at < len(text):
            gauge.feed(text[at : (at := at + rng.randint(1, 7))])

    deepest = [nested(MAX_JSON_DEPTH - 1, rng) for _ in range(3)]
    text = json.dumps(deepest, ensure_ascii=bool(seed % 2))
    feed(text)
    assert parse_json(text, "It") == deepest
    for read in (feed, lambda text: parse_json(text, "It")):
        with pytest.raises(TooDeep, match="It nests lists and objects more than 64 deep"):
            read(json.dumps([*deepest, nested(MAX_JSON_DEPTH, rng)]))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32-be"])
def test_bytes_are_read_as_the_standard_library_reads_them(encoding):
    assert parse_json('{"é": ["嬢"]}'.encode(encoding), "It") == {"é": ["嬢"]}
    with pytest.raises(TooDeep):
        parse_json(("[" * 65 + "]" * 65).encode(encoding), "It")
