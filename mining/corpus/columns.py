"""Which column of a table, or field of a record, holds the text."""

from collections.abc import Mapping, Sequence

from mining.corpus.tables import fold
from mining.errors import UserError

TEXT_NAMES = ("text", "texts", "sentence", "sentences", "content", "body")


def choose_column(file: str, samples: Mapping[str, Sequence[str]], asked: str) -> str:
    """One of `samples`' keys, each of which maps to some of that column's strings."""
    names = list(samples)
    if asked:
        return _asked_for(file, samples, asked)
    filled = [name for name in names if any(samples[name])]
    named = [name for name in filled if fold(name) in TEXT_NAMES]
    prose = [name for name in filled if _is_prose(samples[name])]
    worded = [name for name in filled if any(c.isalpha() for c in "".join(samples[name])[:2000])]
    # Among other columns, one of single words is more likely to hold labels.
    phrases = [name for name in worded if len(names) == 1 or " " in "".join(samples[name])]
    # A column called “sentence” may only number them, and “text” outranks its synonyms.
    named = [name for name in named if name in worded]
    for candidates in ([n for n in named if fold(n) == "text"], named, prose, phrases):
        if len(candidates) == 1:
            return candidates[0]
        if candidates:
            break
    raise UserError(
        f"It is not plain which column of {file} holds the text. Choose one with the “column” "
        f"option (--column): {_listing(samples)}."
    )


def _asked_for(file: str, samples: Mapping[str, Sequence[str]], asked: str) -> str:
    names = list(samples)
    if asked in names:
        return asked
    if alike := [name for name in names if fold(name) == fold(asked) != ""]:
        return alike[0]
    if asked.isdecimal() and len(asked) < 9 and 1 <= int(asked) <= len(names):
        return names[int(asked) - 1]
    raise UserError(f"{file} has no column “{asked}”. Its columns are: {_listing(samples)}.")


def _is_prose(values: Sequence[str]) -> bool:
    """Several words to a value, or a run of a script that is written without spaces."""
    values = [value[:200] for value in values if value]
    words = sum(sum(any(map(str.isalpha, word)) for word in value.split()) for value in values)
    unspaced = sum(character >= "\u0e00" for value in values for character in value)
    return words + unspaced / 3 >= 3 * len(values)


def _listing(samples: Mapping[str, Sequence[str]]) -> str:
    def described(name: str) -> str:
        example = " ".join(next(filter(None, samples[name]), "")[:200].split())
        if not example:
            return name
        return f"{name} (“{example[:30]}{'…' if len(example) > 30 else ''}”)"

    listing = ", ".join(described(name) for name in list(samples)[:40])
    return listing.encode(errors="replace").decode().replace("\0", "")
