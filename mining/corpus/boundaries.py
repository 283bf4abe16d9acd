"""Mending the sentence ends that sentencex finds: abbreviations, ordinals and list numbers."""

import re
from collections.abc import Iterator
from functools import cache

from mining.corpus.abbreviations import BY_LANGUAGE, Abbreviations

_LAST_WORDS = re.compile(r"(?:(\w+) )?[(\[„“«\"']?([\w.]*\w)\.\s*$")
_LIST_NUMBER = re.compile(r"\s*[-*•#(]* ?(\d{1,3}(\.\d{1,3})*|[a-zA-Z]|[ivx]+|[IVX]+)\.\s*")
_NEXT_ITEM = re.compile(r"([:.!?]) (\d{1,2})\.\s*$")
# sentencex takes every “no.” for “number”.
_AFTER_NO = re.compile(r" no\. +(?=[A-Z][a-z ])")
# It misses an end before a number or a month, and between two apostrophes, as in French.
_AFTER_LONG_WORD = re.compile(r"[.!?](?<=[^\W\d_]{5}.)\)? +(?=\w)")
_BRACKETS = (("(", ")"), ("[", "]"), ("«", "»"))
_ORDINAL = re.compile(r"\d{1,3}|[IVX]+")
_WORD = re.compile(r"\w{0,30}")


def mended(text: str, ends: list[int], language: str) -> Iterator[int]:
    """The ends that stand. One after the number of a list's item moves to before the number."""
    start = 0
    missed = [found.end() for found in _AFTER_NO.finditer(text)] if language == "en" else []
    likely = {found.end() for found in _AFTER_LONG_WORD.finditer(text)} - {*ends}
    for end in sorted({*ends, *missed, *likely}):
        if end in likely and not _is_missed(text[start:end], text[end], language):
            continue
        last = text[max(start, end - 40) : end]
        if end < len(text) and last.rstrip().endswith("."):
            if _LIST_NUMBER.fullmatch(text, start, end):
                continue
            item = last.rstrip()[-2:-1].isdigit() and _NEXT_ITEM.search(last)
            if item and _continues_list(text[start : start + 8], item[1], int(item[2])):
                end -= len(item[0]) - 2
            elif _runs_on(text[start:end], text[end : end + 31].lstrip(), language):
                continue
        yield (start := end)


def _is_missed(before: str, after: str, language: str) -> bool:
    """Whether a stop after a long word, which sentencex passed over, ends the sentence."""
    quoted = sum(map(before.count, '"“”„')) % 2 or "‘" in before
    if after.islower() or quoted or any(before.count(a) != before.count(b) for a, b in _BRACKETS):
        return False
    import sentencex

    # It tells whether it takes the word for an abbreviation. “Hauptstr. 5” is one too.
    word = before.split()[-1].rstrip(")")
    return not word.endswith("str.") and len(sentencex.segment(language, f"{word} Abc")) > 1


def _continues_list(opening: str, stop: str, number: int) -> bool:
    return stop == ":" if number == 1 else opening.lstrip().startswith(f"{number - 1}. ")


def _runs_on(before: str, after: str, language: str) -> bool:
    if not (found := _LAST_WORDS.search(before[-40:])) or not after:
        return False
    leading, counting, before_ordinal, after_ordinal = _lists(language)
    earlier, written = (found[1] or "").lower(), found[2]
    word = written.lower()
    if word in leading:
        # “20 ms.” and “he has MS.” end a sentence, and “Ms.” does not.
        unit = word in ("ms", "mm") and (earlier.isdecimal() or written == "MS")
        return not unit
    if len(written) == 1 and written.isupper() and language != "en" and not earlier.isdecimal():
        return True  # An initial.
    if word in counting and (after[0].isdigit() or (after[0].islower() and len(word) < 3)):
        return True
    if before_ordinal is not None and _ORDINAL.fullmatch(written):
        following = (_WORD.match(after) or [""])[0].lower()
        opens = after[0].islower() or after[0].isdigit()
        return opens or earlier in before_ordinal or following in after_ordinal
    # Text in lower case throughout says nothing by starting a sentence so.
    goes_on = after[0].islower() or after[0] in "/,;:"
    return goes_on and len(word) <= 4 and language != "en" and not before.islower()


@cache
def _lists(language: str) -> tuple[set[str], set[str], set[str] | None, set[str]]:
    words = BY_LANGUAGE.get(re.split(r"[-_]", language.lower())[0], Abbreviations())
    ordinal = None if words.before_ordinal is None else set(words.before_ordinal.split())
    leading, counting, after = words.leading, words.counting, words.after_ordinal
    return set(leading.split()), set(counting.split()), ordinal, set(after.split())
