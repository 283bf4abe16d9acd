import json
import random

import pytest

from mining.storable import Unstorable, checked_json, checked_text, storable


@pytest.mark.parametrize("seed", range(5))
def test_just_the_text_that_cleaning_would_change_is_refused(seed):
    rng = random.Random(seed)
    pieces = ["a", "\\", "\\\\", "u0000", "\\u0000", '"', "é", "😀", "\x01"] * 3 + ["\0", "\ud83d"]
    for _ in range(200):
        text = "".join(rng.choices(pieces, k=rng.randint(0, 6)))
        value = rng.choice([text, [1, [text]], {text: None}, {"a": {"b": text}}])
        if "\0" in text or "\ud83d" in text:
            assert storable(value) != value
            for check, given in ((checked_text, text), (checked_json, value)):
                with pytest.raises(Unstorable, match="NUL or half a character"):
                    check(given)
        else:
            assert storable(value) == value == json.loads(checked_json(value))
            assert checked_text(text) == text
