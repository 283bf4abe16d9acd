"""Reading a model's reply. What is not clearly one valid answer is refused, never repaired."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from annotate.questions import Responses
from annotate.scheme import Scheme
from annotate.studies.patterns import PatternData, check_patterns
from mining.errors import UserError
from mining.json_depth import check_depth
from mining.storable import storable

_OPENING = re.compile(r'\{\s*"')
_STRING_VALUE = re.compile(r'"\s*:\s*"(?:[^"\\\n]|\\.)*"')


class Answer(NamedTuple):
    patterns: list[PatternData]
    responses: Responses


def read_answer(reply: str, order: Sequence[int], scheme: Scheme) -> Answer:
    """`order` has the rank that each row showed. Raises a `UserError` that the model can act on."""
    asked = ["patterns"] * scheme.asks_patterns + ["responses"] * bool(scheme.questions)
    given = _answer_in(reply, *asked)
    patterns = _patterns(given.get("patterns"), order, scheme) if scheme.asks_patterns else []
    responses = (given.get("responses") or {}) if scheme.questions else {}
    if not isinstance(responses, dict):
        raise UserError("“responses” must be an object, by the questions’ names.")
    return Answer(patterns, scheme.check_responses(responses))


def _patterns(written: Any, order: Sequence[int], scheme: Scheme) -> list[PatternData]:
    if not isinstance(written, list) or not all(isinstance(each, dict) for each in written):
        raise UserError("“patterns” must be a list of objects.")
    patterns = []
    for number, pattern in enumerate(written, 1):
        words = {name: pattern.get(name) for name in ("description", "kind", "basis")}
        if not all(word is None or isinstance(word, str) for word in words.values()):
            raise UserError(f"Pattern {number} must give its description, basis and kind as text.")
        rows = _checked_rows(pattern.get("rows"), len(order))
        patterns.append(words | {"ranks": [order[row] for row in rows]})
    return check_patterns(patterns, len(order), scheme.rule)


def read_rows(reply: str, size: int) -> list[int]:
    """The rows that a verifier finds to fit."""
    return _checked_rows(_answer_in(reply, "rows")["rows"], size)


def _checked_rows(rows: Any, size: int) -> list[int]:
    if not isinstance(rows, list) or not all(type(row) is int for row in rows):
        raise UserError("“rows” must be a list of whole numbers.")
    if strays := [row for row in rows if not 0 <= row < size]:
        raise UserError(f"There is no row {strays[0]}: rows run from 0 to {size - 1}.")
    return rows


def _answer_in(reply: str, *fields: str) -> dict[str, Any]:
    """The one JSON object that has any of `fields`: bare, in a code fence or among chatter."""
    # A reasoning model drafts before it answers, and some servers leave that in the reply.
    # A description may quote the same tags, so there they are spelt out of the way.
    text = _STRING_VALUE.sub(lambda value: value[0].replace("<", r"\u003c"), reply)
    text = text.rpartition("</think>")[2].partition("<think>")[0]
    check_depth(text, "The reply")
    found: list[dict[str, Any]] = []
    decoder, at = json.JSONDecoder(), 0
    while opening := _OPENING.search(text, at):
        try:
            value, at = decoder.raw_decode(text, opening.start())
        except (ValueError, RecursionError) as error:
            # Or a broken answer beside “had I found none: {…}” would read as “no pattern”.
            if text.startswith(tuple(f'{name}"' for name in fields), opening.end()):
                raise UserError("The answer is not valid JSON.") from error
            at = opening.end()
            continue
        if value.keys() & fields and value not in found:
            found.append(value)
    if len(found) != 1:
        many = "several different answers" if found else f"no JSON object with “{fields[0]}”"
        raise UserError(f"The reply holds {many}.")
    answer: dict[str, Any] = storable(found[0])
    return answer
