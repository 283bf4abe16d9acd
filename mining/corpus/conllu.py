"""CoNLL-U: sentences with their words, tags and dependencies."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from mining.errors import UserError

COLUMNS = 10
_MOST_LINES = 100_000


@dataclass(frozen=True, slots=True)
class Word:
    start: int
    end: int
    """Its span of characters in the sentence."""
    tag: str | None
    """The universal part of speech."""
    head: int | None
    """The place, among the sentence's words, of the word it depends on. None for the root."""
    label: str | None
    """The dependency's label. None where the sentence has no parse."""


@dataclass(frozen=True, slots=True)
class ParsedText:
    text: str
    words: tuple[Word, ...]
    document: str
    """The latest `newdoc` id, if any."""
    line: int


def parse_conllu(
    lines: Iterable[str], name: str, malformed: Callable[[str], None] | None = None
) -> Iterator[ParsedText]:
    """Stream a file's sentences. One that is malformed raises, or is reported to `malformed`."""
    document = ""
    for block in _blocks(lines, name):
        comments = dict(_comment(line) for _, line in block if line.startswith("#"))
        if "newdoc id" in comments or "newdoc" in comments:
            document = comments.get("newdoc id") or f"line {block[0][0]}"
        try:
            rows = [_row(line, number, name) for number, line in block if not line.startswith("#")]
            if tokens := _surface_tokens(rows):
                text, words = _sentence(comments.get("text", ""), tokens, name)
                yield ParsedText(text, words, document, block[0][0])
        except UserError as error:
            if malformed is None:
                raise
            malformed(str(error).removesuffix("."))


def _blocks(lines: Iterable[str], name: str) -> Iterator[list[tuple[int, str]]]:
    block: list[tuple[int, str]] = []
    for number, line in enumerate(lines, 1):
        if line.strip():
            block.append((number, line.strip()))
            if len(block) > _MOST_LINES:
                raise UserError(
                    f"{name}, line {block[0][0]}: a sentence has more than {_MOST_LINES:,} lines. "
                    "In CoNLL-U a blank line ends each."
                )
        elif block:
            yield block
            block = []
    if block:
        yield block


def _comment(line: str) -> tuple[str, str]:
    key, _, value = line[1:].partition("=")
    return key.strip(), value.strip()


Row = dict[str, Any]
Token = tuple[Row, list[Row]]
"""A token as it is written, and the one or more words it stands for."""


def _row(line: str, number: int, name: str) -> Row:
    from conllu.exceptions import ParseException
    from conllu.parser import parse_dict_value, parse_id_value, parse_int_value

    # A word may hold spaces, so they divide columns only where an editor has replaced every tab.
    cells = line.split("\t") if "\t" in line else re.split(" {2,}", line)
    try:
        if len(cells) >= COLUMNS and (word := parse_id_value(cells[0].strip())) is not None:
            return {
                "id": word,
                "form": cells[1].strip() or cells[1],
                "upos": cells[3].strip(),
                "head": parse_int_value(cells[6].strip()),
                "deprel": cells[7].strip(),
                "misc": parse_dict_value(cells[9].strip()),
                "line": number,
            }
    except (ParseException, ValueError) as error:
        raise UserError(f"{name}, line {number}: this is not CoNLL-U. {error}") from error
    raise UserError(
        f"{name}, line {number}: a CoNLL-U word needs an id and {COLUMNS} columns between "
        f"tabs, and this line has {len(cells)}."
    )


def _surface_tokens(rows: list[Row]) -> list[Token]:
    tokens: list[Token] = []
    covered = 0
    for row in rows:
        if isinstance(row["id"], tuple):
            # The other compound id, such as 8.1, is an empty node: it has no text.
            if row["id"][1] == "-":
                tokens.append((row, []))
                covered = row["id"][2]
        elif tokens and row["id"] <= covered:
            tokens[-1][1].append(row)
        else:
            tokens.append((row, [row]))
    return tokens


def _sentence(text: str, tokens: list[Token], name: str) -> tuple[str, tuple[Word, ...]]:
    forms = [token["form"] for token, _ in tokens]
    starts = _locate(forms, text)
    if starts is None:
        # There is no `# text`, or it differs from the words, which the tags describe.
        text, starts = "", []
        for token, _ in tokens:
            starts.append(len(text))
            joined = (token["misc"] or {}).get("SpaceAfter") == "No"
            text += token["form"] + ("" if joined else " ")
    rows = [row for _, parts in tokens for row in parts]
    spans = [
        span
        for start, (token, parts) in zip(starts, tokens, strict=True)
        for span in _spans(start, token["form"], [part["form"] for part in parts])
    ]
    # spaCy makes words of white space, which may stand where a sentence is stripped.
    lead, text = len(text) - len(text.lstrip()), text.strip()
    spans = [(min(max(a - lead, 0), len(text)), min(max(b - lead, 0), len(text))) for a, b in spans]
    words = (
        _word(place, row, span, len(rows), name)
        for place, (row, span) in enumerate(zip(rows, spans, strict=True))
    )
    return text, tuple(words)


def _locate(forms: list[str], text: str) -> list[int] | None:
    """Where each form starts, if the forms and white space spell the whole text."""
    starts, at = [], 0
    for form in forms:
        while at < len(text) and text[at].isspace() and not text.startswith(form, at):
            at += 1
        if not text.startswith(form, at):
            return None
        starts.append(at)
        at += len(form)
    return starts if at == len(text) else None


def _spans(start: int, written: str, forms: list[str]) -> list[tuple[int, int]]:
    """“It's” divides into “It” and “'s”. “du” does not spell “de le”, so both words span it."""
    inside = _locate(forms, written)
    if inside is None:
        return [(start, start + len(written))] * len(forms)
    return [(start + at, start + at + len(form)) for at, form in zip(inside, forms, strict=True)]


def _word(place: int, row: Row, span: tuple[int, int], count: int, name: str) -> Word:
    where = f"{name}, line {row['line']}"
    if row["id"] != place + 1:
        raise UserError(
            f"{where}: expected word {place + 1} and found word {row['id']}. "
            "Words count from 1, and a blank line ends each sentence."
        )
    head = row["head"]
    if head is not None and not 0 <= head <= count:
        raise UserError(f"{where}: the head is word {head}, but the sentence has {count} words.")
    return Word(
        *span,
        tag=None if row["upos"] == "_" else row["upos"],
        head=head - 1 if head else None,
        label=None if head is None else "dep" if row["deprel"] == "_" else row["deprel"],
    )
