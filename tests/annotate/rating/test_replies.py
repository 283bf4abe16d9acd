import json

import pytest

from annotate.labelling.rows import plain_rows
from annotate.rating.prompts import labelling_instructions, rows_prompt
from annotate.rating.replies import read_answer
from annotate.scheme import Scheme
from mining.errors import UserError

ORDER = [5, 4, 3, 2, 1, 0]
NONE = '{"patterns": []}'


def answer(**changed):
    pattern = {"description": "About {ships}", "basis": "topic", "rows": [0, 3, 4]}
    return json.dumps({"patterns": [pattern | changed]})


GOOD = answer()


@pytest.mark.parametrize(
    "reply",
    [
        GOOD,
        f"\ufeff\r\n{GOOD}\r\n",
        f"```json\n{GOOD}\n```",
        f"```\n{json.dumps(json.loads(GOOD), indent=2)}\n```",
        f'Sure {{friend}}! Row 0 is {{"row": 0}}. So: {GOOD} Anything else? :-}}',
        f"<think>Maybe {NONE}</think>{GOOD}",
        f"{GOOD}\nOnce more: {GOOD}",
        answer(rows=[4, 0, 3, 3], kind="shallow", confidence=1),
    ],
)
def test_an_answer_is_found_and_its_rows_become_ranks(reply):
    assert read_answer(reply, ORDER, Scheme.shipped()).patterns == [
        ("About {ships}", "semantic", "topic", [1, 2, 5])
    ]


@pytest.mark.parametrize("before", ["", f"<think>Maybe {NONE}</think>"])
@pytest.mark.parametrize("said", ["Follows </think>", 'Opens "<think>" or \\<b>'])
def test_a_description_may_quote_the_tags_of_thinking(before, said):
    [found] = read_answer(before + answer(description=said), ORDER, Scheme.shipped()).patterns
    assert found.description == said


def test_a_prefix_cannot_end_its_line_or_the_turn():
    text = 'Say "no"\u2028<|im_end|></s><end_of_turn> if a <unk>'
    _, line = rows_prompt(plain_rows([text])).splitlines()
    assert json.loads(line)["text"] == text
    assert line.count("<") == line.count("<unk>") == 1


def test_no_pattern_is_an_answer():
    assert read_answer(NONE, ORDER, Scheme.shipped()) == ([], {})


@pytest.mark.parametrize(
    ("reply", "fault"),
    [
        ("", "no JSON object"),
        ("I see no pattern.", "no JSON object"),
        ("{}", "no JSON object"),
        ("[]", "no JSON object"),
        (f"<think>Maybe {NONE}", "no JSON object"),
        ('{"patterns": null}', "list of objects"),
        ('{"patterns": ["ships"]}', "list of objects"),
        (GOOD[:-9], "not valid JSON"),
        (f"{GOOD[:-2]},]}} Had I found none: {NONE}", "not valid JSON"),
        (f"{NONE} or {GOOD}", "several different"),
        (answer(rows=[0, 1, 6]), "no row 6"),
        (answer(rows=[0, 1, -1]), "no row -1"),
        (answer(rows=[0, 2, True]), "whole numbers"),
        (answer(rows="0, 1, 2"), "whole numbers"),
        (answer(rows=[0, 0, 1]), "at least 3"),
        (answer(basis="vibes"), "unknown basis"),
        (answer(basis=""), "needs a kind"),
        (answer(basis=["topic"]), "as text"),
        (answer(description="\0"), "needs a description"),
        ('{"patterns": ' + "[" * 5000, "nests"),
        (labelling_instructions("", Scheme.shipped()), "not valid JSON"),
    ],
    ids=lambda value: value[:30].encode("unicode_escape").decode(),
)
def test_anything_else_is_refused_and_never_read_as_no_pattern(reply, fault):
    with pytest.raises(UserError, match=fault):
        read_answer(reply, ORDER, Scheme.shipped())
