"""A task's prefixes as one rater sees them. Raters know rows; the database knows ranks."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

from annotate.runs.models import Trigger
from annotate.studies.models import Assignment, Study, Task

_SHOWN = ("prefix", "offsets", "mid_word", "partial", "document_index", "next_token")


@dataclass(frozen=True, slots=True)
class Piece:
    text: str
    heat: float


@dataclass(frozen=True, slots=True)
class Row:
    """Built alike for a key and a decoy, with nothing that tells a rank or a layer."""

    row: int
    text: str
    last_token: str
    mid_word: bool = False
    document: int | None = None
    next_token: str | None = None
    pieces: list[Piece] | None = None


def hashed(*parts: object) -> int:
    """A random 31-bit number that, unlike `random`'s shuffle, no new Python will change."""
    return int.from_bytes(blake2b(repr(parts).encode(), digest_size=4).digest()) >> 1


def task_size(task: Task) -> int:
    if task.practice:
        return len(task.practice.prefixes)
    assert task.key
    return task.key.size


def row_order(assignment: Assignment) -> list[int]:
    """The rank that each row shows."""
    ranks = range(task_size(assignment.task))
    return sorted(ranks, key=lambda rank: hashed(assignment.row_seed, rank))


def by_row(patterns: Iterable[Mapping[str, Any]], order: Sequence[int]) -> list[dict[str, Any]]:
    """Stored patterns, with rows in place of ranks."""
    return [
        {name: pattern[name] for name in ("description", "kind", "basis")}
        | {"rows": sorted(map(order.index, pattern["ranks"]))}
        for pattern in patterns
    ]


def rows_of(task: Task, order: Sequence[int], study: Study) -> list[Row]:
    if task.practice:
        texts = [task.practice.prefixes[rank] for rank in order]
        return [Row(row, text, _last_word(text)) for row, text in enumerate(texts)]
    heat = _shows_heat(study)
    shown = Trigger.objects.filter(key=task.key_id, rank__lt=len(order))
    ranked = list(shown.only(*_SHOWN, *(("coefficient", "coefficients") if heat else ())))
    triggers = [ranked[rank] for rank in order]
    documents = _shared_documents(triggers)
    return [
        Row(
            row=row,
            text=trigger.prefix,
            last_token=trigger.prefix[last_token_start(trigger) :],
            mid_word=trigger.mid_word or trigger.partial,
            document=documents.get(trigger.document_index),
            next_token=trigger.next_token if study.show_next_tokens else None,
            pieces=_pieces(trigger) if heat else None,
        )
        for row, trigger in enumerate(triggers)
    ]


def last_token_start(trigger: Trigger) -> int:
    # A token of white space may have an empty span.
    return max(0, min(int(trigger.offsets[-1][0]), len(trigger.prefix) - 1))


def _last_word(text: str) -> str:
    """Practice keys have no tokens, so a word stands in for one."""
    # Chinese, Japanese and Thai put no spaces between words, so there it is one character.
    found = re.search(r"(?:[^\W\u0e00-\u0e7f\u3040-\u9fff]['’]?)+$", text[-60:])
    return found[0] if found else text[-1]


def _shared_documents(triggers: Sequence[Trigger]) -> dict[int, int]:
    """Number the documents that several rows come from, in the order that the rows show them."""
    counts = Counter(trigger.document_index for trigger in triggers)
    shared = (document for document, count in counts.items() if count > 1)
    return {document: number for number, document in enumerate(shared)}


def _shows_heat(study: Study) -> bool:
    """For every task or for none, or a missing heat map would tell keys from decoys."""
    lacking = {"key__tasks__study": study, "rank": 0, "coefficients__isnull": True}
    return study.show_coefficients and not Trigger.objects.filter(**lacking).exists()


def _pieces(trigger: Trigger) -> list[Piece]:
    """Heat runs from 1 at the last token to 0 at the coefficient furthest from it.

    Raw coefficients would give away the rank, hint at the layer and expose a decoy.
    """
    coefficients = trigger.coefficients or [trigger.coefficient] * len(trigger.offsets)
    distances = [abs(value - coefficients[-1]) for value in coefficients]
    furthest = max(distances) or 1
    ends = [start for start, _ in trigger.offsets[1:]] + [len(trigger.prefix)]
    pieces, start = [], 0
    for end, distance in zip(ends, distances, strict=True):
        # The tokens of one character share a start, and the last of them gets the character.
        if end > start:
            pieces.append(Piece(trigger.prefix[start:end], round(1 - distance / furthest, 2)))
            start = end
    return pieces
