"""Screening questions, which an admin writes as plain text."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from mining.errors import UserError


class Question(NamedTuple):
    text: str
    choices: list[str]
    right: int


def read_quiz(text: str) -> list[Question]:
    """Each question is a line, and its choices follow: the right one after *, others after -."""
    written: list[tuple[str, list[str]]] = []
    for line in filter(None, map(str.strip, text.splitlines())):
        if line[0] not in "*-":
            written.append((line, []))
        elif written:
            written[-1][1].append(line)
        else:
            raise UserError(f"The choice “{line:.60}” has no question above it.")
    return [_question(*each) for each in written]


def _question(text: str, lines: list[str]) -> Question:
    marks, choices = [line[0] for line in lines], [line[1:].strip() for line in lines]
    if len(choices) < 2 or marks.count("*") != 1 or not all(choices):
        raise UserError(
            f"Under “{text:.60}”, write one right choice after * and at least one other after -."
        )
    return Question(text, choices, marks.index("*"))


def score(questions: Sequence[Question], chosen: Sequence[int]) -> float:
    return fmean(each.right == choice for each, choice in zip(questions, chosen, strict=True))
