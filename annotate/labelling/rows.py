"""A task's prefixes as one rater sees them. Raters know rows; the database knows ranks."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

from annotate.labelling.cues import Cues, borrowed_cues, own_cues
from annotate.labelling.levelling import WORD, cut_into_words, levelled
from annotate.runs.models import Key, Trigger
from annotate.studies.models import Assignment, Study, Task
from annotate.studies.sources import of_one_model

_SHOWN = ("prefix", "offsets", "mid_word", "partial", "role", "document_index", "next_token")
_FOR_HEAT = ("token_ids", "coefficient", "coefficients")
_LONG, _SHADED = 128, 64
"""A prefix of over so many tokens has a heat map of only so many last ones."""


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
    role: str = ""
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
    return shuffled_ranks(task_size(assignment.task), assignment.row_seed)


def shuffled_ranks(size: int, seed: int) -> list[int]:
    return sorted(range(size), key=lambda rank: hashed(seed, rank))


def by_row(patterns: Iterable[Mapping[str, Any]], order: Sequence[int]) -> list[dict[str, Any]]:
    """Stored patterns, with rows in place of ranks."""
    return [
        {name: pattern[name] for name in ("description", "kind", "basis")}
        | {"rows": sorted(map(order.index, pattern["ranks"]))}
        for pattern in patterns
    ]


def plain_rows(texts: Iterable[str]) -> list[Row]:
    """Of texts that were written, not mined, and so have no tokens."""
    return [Row(row, text, _last_word(text)) for row, text in enumerate(texts)]


def rows_of(task: Task, order: Sequence[int], study: Study) -> list[Row]:
    if task.practice:
        return plain_rows([task.practice.prefixes[rank] for rank in order])
    heat = _shows_heat(study)
    assert task.key
    ranked = _triggers(task.key, heat, study)
    # The seed is the same for every rater, and in an archive's copy of the study.
    seed = hashed(study.seed, ranked[0].prefix)
    if task.key.decoy and (lender := _lender(task, seed)):
        cues = borrowed_cues(ranked, _triggers(lender, heat, study), heat, seed)
    else:
        cues = own_cues(ranked, heat)
    return rows_from(ranked, cues, order, study)


def rows_from(
    ranked: Sequence[Trigger], cues: Cues, order: Sequence[int], study: Study
) -> list[Row]:
    if study.is_mixed:
        cues = levelled(cues, ranked, hashed(study.seed, ranked[0].prefix))
    documents = _shared_documents([cues.documents[rank] for rank in order])
    return [
        Row(
            row=row,
            text=ranked[rank].prefix,
            last_token=ranked[rank].prefix[ranked[rank].last_token_start :],
            mid_word=ranked[rank].mid_word or ranked[rank].partial,
            role=ranked[rank].role,
            document=documents.get(cues.documents[rank]),
            next_token=cues.next_tokens[rank] if study.show_next_tokens else None,
            pieces=_pieces(ranked[rank], cues.heats[rank]) if cues.heats else None,
        )
        for row, rank in enumerate(order)
    ]


def as_shown(triggers: Sequence[Trigger], study: Study) -> None:
    """Where two tokenizers would tell a study's sources apart, raters are shown words."""
    if not of_one_model(study.runs):
        for each in triggers:
            cut_into_words(each)


def _last_word(text: str) -> str:
    """Practice keys have no tokens, so a word stands in for one."""
    found = re.search(f"{WORD}$", text[-60:])
    return found[0] if found else text[-1]


def _triggers(key: Key, heat: bool, study: Study) -> list[Trigger]:
    shown = Trigger.objects.filter(key=key, rank__lt=key.size)
    fields = [*_SHOWN, *(_FOR_HEAT if heat else ()), *(["sentence"] if study.is_mixed else ())]
    triggers = list(shown.only(*fields))
    as_shown(triggers, study)
    for each in triggers:
        if heat and len(each.offsets) > _LONG:
            each.offsets, each.token_ids = each.offsets[-_SHADED:], each.token_ids[-_SHADED:]
            each.coefficients = each.coefficients and each.coefficients[-_SHADED:]
    return triggers


def _lender(decoy: Task, seed: int) -> Key | None:
    """One of the keys made just before the decoy, so that adding more never changes its look."""
    keys = Task.objects.filter(study=decoy.study_id, key__decoy="").values_list("key", flat=True)
    earlier = list(keys.filter(pk__lt=decoy.pk).order_by("-pk")[:50])
    choices = earlier if len(earlier) >= 5 else list(keys.order_by("pk")[:5])
    return Key.objects.get(pk=choices[seed % len(choices)]) if choices else None


def _shared_documents(documents: Sequence[int]) -> dict[int, int]:
    """Number the documents that several rows come from, in the order that the rows show them."""
    counts = Counter(documents)
    shared = (document for document, count in counts.items() if count > 1)
    return {document: number for number, document in enumerate(shared)}


def _shows_heat(study: Study) -> bool:
    """For every task or for none, or a missing heat map would tell keys from decoys."""
    lacking = {"key__tasks__study": study, "rank": 0, "coefficients__isnull": True}
    return study.show_coefficients and not Trigger.objects.filter(**lacking).exists()


def _pieces(trigger: Trigger, heats: Sequence[float]) -> list[Piece]:
    ends = [start for start, _ in trigger.offsets[1:]] + [len(trigger.prefix)]
    start = trigger.offsets[0][0]
    pieces = [Piece(trigger.prefix[:start], 0)] if start else []
    for end, heat in zip(ends, heats, strict=True):
        # The tokens of one character share a start, and the last of them gets the character.
        if end > start:
            pieces.append(Piece(trigger.prefix[start:end], round(heat, 2)))
            start = end
    return pieces
