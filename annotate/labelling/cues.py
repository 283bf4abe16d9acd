"""What a task shows beside its text: heat maps, next tokens and shared documents.

A decoy's own would give it away. A random direction's heat is warm all over where a key's is
sparse, and random prefixes share fewer documents and end more sentences than triggers do. So a
decoy borrows its cues from one of the study's keys, fitted to its text.
"""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from annotate.runs.models import Trigger

Cell = tuple[int, int]
"""A row, and a token's place in it."""

_JITTER = 0.15
"""How far a borrowed heat strays, so that no row is a copy of one in another task."""


@dataclass(frozen=True, slots=True)
class Cues:
    """Each list has an entry for each trigger, in rank order."""

    documents: list[int]
    next_tokens: list[str | None]
    heats: list[list[float]] | None
    """For each token."""


def own_cues(triggers: Sequence[Trigger], with_heat: bool) -> Cues:
    return Cues(
        documents=[trigger.document_index for trigger in triggers],
        next_tokens=[trigger.next_token for trigger in triggers],
        heats=[_heat(trigger) for trigger in triggers] if with_heat else None,
    )


def borrowed_cues(
    decoy: Sequence[Trigger], key: Sequence[Trigger], with_heat: bool, seed: int
) -> Cues:
    # A generator each, so that turning heat maps on changes nothing else.
    return Cues(
        documents=_documents(decoy, key, random.Random(seed)),
        next_tokens=_next_tokens(decoy, key, random.Random(seed)),
        heats=_heats(decoy, key, random.Random(seed)) if with_heat else None,
    )


def _heat(trigger: Trigger) -> list[float]:
    """It runs from 1 at the last token to 0 at the coefficient furthest from it.

    Raw coefficients would give away the rank, hint at the layer and expose a decoy.
    """
    coefficients = trigger.coefficients or [trigger.coefficient] * len(trigger.offsets)
    return _stretched([-abs(value - coefficients[-1]) for value in coefficients])


def _stretched(values: Sequence[float]) -> list[float]:
    """To 0..1. Equal values are all 1."""
    low, high = min(values), max(values)
    return [1 - (high - value) / (high - low or 1) for value in values]


def _documents(decoy: Sequence[Trigger], key: Sequence[Trigger], rng: random.Random) -> list[int]:
    """Groups of the key's sizes, which keep rows of one document together as far as they can."""
    sizes = [size for _, size in Counter(each.document_index for each in key).most_common()]
    groups = [group for group, size in enumerate(sizes) if size > 1]
    # One row changes groups, or the sizes would be the key's fingerprint.
    if len(groups) > 1 and sizes[0] > 2:
        giver = rng.choice([group for group in groups if sizes[group] > 2])
        sizes[giver] -= 1
        sizes[rng.choice([group for group in groups if group != giver])] += 1
    dealt = [group for group, size in enumerate(sizes) for _ in range(size)]
    own = [trigger.document_index for trigger in decoy]
    counts = Counter(own)
    together = sorted(range(len(own)), key=lambda rank: (-counts[own[rank]], own[rank]))
    group_of = dict(zip(together, dealt, strict=False))
    return [group_of.get(rank, len(sizes) + rank) for rank in range(len(own))]


def _next_tokens(
    decoy: Sequence[Trigger], key: Sequence[Trigger], rng: random.Random
) -> list[str | None]:
    """As many rows lack one as in the key. Other ends are followed by some sentence's start."""
    ranks = rng.sample(range(len(decoy)), len(decoy))
    ends_first = sorted(ranks, key=lambda rank: decoy[rank].next_token is not None)
    blank = ends_first[: sum(trigger.next_token is None for trigger in key)]
    starts = [f" {each.prefix[slice(*each.offsets[0])].strip()}" for each in decoy]
    filled = [rng.choice(starts) if each.next_token is None else each.next_token for each in decoy]
    return [None if rank in blank else token for rank, token in enumerate(filled)]


def _heats(
    decoy: Sequence[Trigger], key: Sequence[Trigger], rng: random.Random
) -> list[list[float]]:
    """The shortest row takes the heat of the key's shortest, and so on up."""
    lenders = sorted((each for each in key if len(each.offsets) > 1), key=lambda t: len(t.offsets))
    lenders = lenders or list(decoy)
    contexts = [_heat(each)[:-1] for each in lenders]
    inner = [heat for context in contexts for heat in context[1:]] or [0.0]
    by_length = sorted(range(len(decoy)), key=lambda rank: len(decoy[rank].offsets))
    heats: list[list[float]] = [[] for _ in decoy]
    for turn, rank in enumerate(by_length):
        lent = contexts[turn * len(contexts) // len(decoy)]
        heats[rank] = _resized(lent, len(decoy[rank].offsets) - 1, inner, rng)
    if warm := [contexts[row][place] for row, place in repeats_of(lenders)]:
        _warm_repeats(heats, repeats_of(decoy), warm, rng)
    return [
        _stretched([*(min(1, heat * rng.uniform(1 - _JITTER, 1 + _JITTER)) for heat in row), 1])
        for row in heats
    ]


def repeats_of(triggers: Sequence[Trigger]) -> list[Cell]:
    """Where a row's last token also stands earlier in it. A key tends to be warm there too."""
    return [
        (row, place)
        for row, trigger in enumerate(triggers)
        for place, token in enumerate(trigger.token_ids[:-1])
        if token == trigger.token_ids[-1]
    ]


def _warm_repeats(
    heats: list[list[float]], repeats: list[Cell], warm: list[float], rng: random.Random
) -> None:
    """Each takes one of `warm` from the token nearest to it, so the whole is no warmer."""
    cells = ((row, place) for row, each in enumerate(heats) for place in range(len(each)))
    taken = set(repeats)
    free = {cell: heats[cell[0]][cell[1]] for cell in cells if cell not in taken}
    for row, place in repeats[: len(free)]:
        wanted = rng.choice(warm)
        _, _, giver = min((abs(heat - wanted), rng.random(), cell) for cell, heat in free.items())
        heats[giver[0]][giver[1]], heats[row][place] = heats[row][place], wanted
        del free[giver]


def _resized(
    context: list[float], size: int, spare: list[float], rng: random.Random
) -> list[float]:
    """The first token and the last few stay in place, since keys treat those apart."""
    first, rest = context[:1], context[1:]
    if size <= len(context):
        return (first + rest[len(context) - size :])[:size]
    needed = size - len(context)
    start = rng.randrange(len(spare))
    return first + [spare[(start + n) % len(spare)] for n in range(needed)] + rest
