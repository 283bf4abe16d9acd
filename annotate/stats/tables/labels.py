"""Which cells are one label: “Yes” and “yes”, “2.5” and “2.50”, “a|b” and “b|a”."""

import re
import unicodedata
from collections.abc import Callable, Collection, Hashable, Iterable
from decimal import Decimal

import numpy as np

from annotate.stats.intervals import Floats
from mining.errors import UserError

_MISSING = {"na", "n/a", "#n/a", "<na>", "nan", "null", ".", "-", "–", "—", "*"}
# Among words, “none” may well be an answer.
_MISSING_NUMBER = {"none", "nil", "missing", "?", "--"}
_NUMBER = re.compile(r"[-+]?(\d{1,30}([.,]\d{0,30})?|\.\d{1,30})(e[-+]?\d{1,2})?", re.ASCII)
_COMMA_NUMBER = re.compile(r"\d+,\d+")
# Lists as JSON and Python write them, and as Label Studio wraps a choice or a rating.
_LIST = re.compile(r"""\[?\{["'](?:choices|rating|number)["']: ?(.*)\}\]?|[\[{(](.*)[\]})]""")
_SEPARATOR = re.compile(r"[|;,\n]")
_WEAK_SEPARATOR = re.compile(r" ?[/+&] ?| ")


def tidy(text: str) -> str:
    """Plain characters, single spaces, and “1” for the “1.0” that pandas writes beside gaps."""
    text = " ".join(unicodedata.normalize("NFKC", text).replace("\0", "").split())
    return re.sub(r"^(-?\d+)[.,]0{1,2}$", r"\1", text)


def plain(name: str) -> str:
    return tidy(name).casefold().removesuffix(".")


def unwrapped(label: str) -> str:
    """A list's items between bars, so that `["a"]` is `a`. An empty list stays as it is."""
    found = _LIST.fullmatch(label)
    inner = (found[1] or found[2] or "").strip("[] ") if found else ""
    if not found or not inner or (found[2] and label[0] != "[" and inner[0] not in "\"'"):
        return label
    quoted = [one or other for one, other in re.findall(r"\"([^\"]*)\"|'([^']*)'", inner)]
    return "|".join(quoted or [part.strip() for part in inner.split(",")]) or label


def number(label: str) -> Decimal | None:
    text = plain(label).replace("−", "-")
    return Decimal(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


def is_scale(labels: Collection[str]) -> bool:
    """With two labels, every level gives one α."""
    return len(labels) > 2 and all(number(label) is not None for label in labels)


def scale_points(labels: list[str], level: str, *, ordered: bool) -> Floats:
    """[labels]: where each lies. `ordered` says that the user listed them."""
    words = [label for label in labels if number(label) is None]
    if not words:
        return np.array([float(number(label) or 0) for label in labels])
    if level == "ordinal" and ordered:
        return np.arange(len(labels), dtype=np.float64)
    raise UserError(
        f"--level {level} needs numbers, and “{words[0]:.60}” is not one. For words, give --level "
        "ordinal and list them from lowest to highest with --categories."
    )


def missing_marks(labels: Collection[str], given: Collection[str] = ()) -> set[str]:
    """Those of the labels that stand for no rating."""
    marks = {label for label in labels if not label or label.casefold() in _MISSING}
    doubtful = {label for label in labels if label.casefold() in _MISSING_NUMBER}
    rest = [label for label in labels if label not in marks and label not in doubtful]
    if rest and all(number(label) is not None for label in rest):
        marks |= doubtful
    return marks - set(given)


def simple_key(label: str) -> Hashable:
    return plain(label) if (value := number(label)) is None else value


def label_key(file: str, labels: Collection[str], sets: bool | None) -> Callable[[str], Hashable]:
    """A function that gives labels that mean the same one value."""
    if sets is False:
        return simple_key
    alone = set(map(simple_key, labels))
    decimals = sets is None and _commas_are_decimal(file, labels)

    def key(label: str) -> Hashable:
        if decimals and number(label) is not None:
            return simple_key(label)
        text = unicodedata.normalize("NFKC", label)
        parts = {simple_key(part) for part in _SEPARATOR.split(text) if part.strip()}
        words = _WEAK_SEPARATOR.split(plain(label))
        # “A > B” and “very very good” are no sets, so these need a part that is a label itself.
        listed = len(set(words)) == len(words) > 1 and all(w[:1].isalnum() for w in words)
        if len(parts) == 1 and listed and (sets or alone & set(map(simple_key, words))):
            parts = set(map(simple_key, words))
        return frozenset(parts) if len(parts) > 1 else next(iter(parts), label)

    return key


def _commas_are_decimal(file: str, labels: Collection[str]) -> bool:
    if any(_SEPARATOR.search(label) and number(label) is None for label in labels):
        return False
    pairs = {label for label in labels if _COMMA_NUMBER.fullmatch(label)}
    for label in sorted(pairs):
        if (turned := ",".join(label.split(",")[::-1])) in pairs and turned != label:
            raise UserError(
                f"{file} has both “{label}” and “{turned}”. If each is a set of two labels, give "
                "--sets. If they are numbers with a decimal comma, give --no-sets."
            )
    return True


class Spellings:
    """Takes names with one `key` for one name, spelt as it was given, or else as it first was."""

    def __init__(self, key: Callable[[str], Hashable], given: Iterable[str] = ()) -> None:
        self._key, self._usual = key, {name: name for name in given}
        self._first = {key(name): name for name in reversed(self._usual)}

    def usual(self, name: str) -> str:
        if name not in self._usual:
            self._usual[name] = self._first.setdefault(self._key(name), name)
        return self._usual[name]

    def warnings(self) -> list[str]:
        merged = [f"“{odd}” was read as “{to}”." for odd, to in self._usual.items() if odd != to]
        more = [f"{len(merged) - 20:,} more spellings were merged."] if len(merged) > 20 else []
        return merged[:20] + more
