"""Drawing the prefixes that a verifier sorts: pairs of one of the key's own and one that is not.

The two of a pair look alike, so that only what they say can tell them apart. No task shows any of
them, so nobody has met them while labelling.
"""

import random
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import asdict
from math import log
from typing import NamedTuple

from django.db.models import F, Q, QuerySet

from annotate.runs.models import Key, Trigger
from annotate.runs.stores import open_store
from annotate.studies.models import Task, Verification
from annotate.web.errors import Conflict

Origin = Verification.Origin

PAIRS, FEWEST_PAIRS = 10, 5
LOWER_RANGE = (0.25, 0.9)
"""As shares of the coefficient that ends the key's reserve. Below it, a prefix that is not the
key's own would often score as high."""
_LONGER, _SLACK = 1.25, 3
"""A partner's length is within this factor, or within so many characters."""
_OTHER_KEYS = 16
_INDENTED = re.compile(r"\t|^ {2}", re.MULTILINE)


class Drawn(NamedTuple):
    trigger: Trigger
    origin: Origin


class _Look(NamedTuple):
    """What can be seen of a prefix without reading it."""

    form: tuple[str, bool, bool]
    """Whose turn it is, whether it has several lines, and whether any is indented."""
    length: int
    lines: int

    @classmethod
    def of(cls, text: str, role: str) -> "_Look":
        lines = 1 + max(text.count("\n"), text.count("\r"))
        return cls((role, lines > 1, bool(_INDENTED.search(text))), max(len(text), 1), lines)

    def is_like(self, other: "_Look") -> bool:
        short, long = sorted((self.length, other.length))
        return self.form == other.form and long <= max(short * _LONGER, short + _SLACK)

    def distance(self, other: "_Look") -> float:
        return abs(log(self.length / other.length)) + abs(log(self.lines / other.lines))


_Pool = dict[str, tuple[int, _Look]]
"""A prefix → the id of its trigger, and its look."""


def reserves() -> QuerySet[Trigger]:
    """The ranks that no task shows, less those on which the key is not active."""
    active = Q(key__run__sign="negative", coefficient__lt=0) | Q(
        ~Q(key__run__sign="negative"), coefficient__gt=0
    )
    return Trigger.objects.filter(active, rank__gte=F("key__size"))


def draw(task: Task, seen: Collection[str], rng: random.Random) -> list[Drawn]:
    """The shuffled rows, with none of the texts in `seen`. Empty if too few pairs look alike.

    Partners are other keys' triggers and random prefixes in turn, as far as each has one that fits.
    """
    key = task.key
    assert key
    reserve = list(reserves().filter(key=key))
    if not reserve:
        return []
    lower = _lower(key, reserve[-1].coefficient)
    own = [Drawn(each, Origin.LOWER) for each in lower[: PAIRS // 2]]
    own += [Drawn(each, Origin.RESERVE) for each in rng.sample(reserve, len(reserve))]
    known = {*seen, *key.triggers.values_list("prefix", flat=True), *(t.prefix for t in lower)}
    pools = _pools(task, key, known, rng)

    rows: list[Drawn] = []
    partners: dict[int, Origin] = {}
    for one in own:
        if len(rows) == PAIRS:
            break
        if one.trigger.prefix in seen or any(one.trigger.prefix == r.trigger.prefix for r in rows):
            continue
        look, used = _Look.of(one.trigger.prefix, one.trigger.role), Counter(partners.values())
        for origin in sorted(pools, key=used.__getitem__):
            if (text := _nearest(look, pools[origin])) is not None:
                rows.append(one)
                partners[pools[origin][text][0]] = origin
                for pool in pools.values():
                    pool.pop(text, None)
                break
    if len(rows) < FEWEST_PAIRS:
        return []
    triggers = Trigger.objects.in_bulk(partners)
    rows += [Drawn(triggers[pk], origin) for pk, origin in partners.items()]
    return rng.sample(rows, len(rows))


def _lower(key: Key, last: float) -> list[Trigger]:
    """The run's weaker examples that lie in `LOWER_RANGE`. They are only in its store."""
    assert key.index is not None
    try:
        examples = open_store(key.run).key(key.layer, key.index).lower
    except Conflict:
        # An archive may bring a study without its run's store.
        return []
    least, most = LOWER_RANGE
    return [Trigger(**asdict(one)) for one in examples if least <= one.coefficient / last <= most]


def _pools(task: Task, key: Key, known: set[str], rng: random.Random) -> dict[Origin, _Pool]:
    of_run = Key.objects.filter(run=key.run_id)
    layer = of_run.filter(tasks__study=task.study_id, layer=key.layer, decoy="").exclude(pk=key.pk)
    others = list(layer.values_list("pk", flat=True))
    # A decoy's coefficients are borrowed, so they do not say whether its prefixes can be used.
    decoys = of_run.filter(decoy=Key.Decoy.RANDOM_PREFIXES)
    found = {
        Origin.OTHER_KEY: reserves().filter(
            key__in=rng.sample(others, min(len(others), _OTHER_KEYS))
        ),
        Origin.RANDOM: Trigger.objects.filter(key__in=decoys, rank__gte=F("key__size")),
    }
    pools = {}
    for origin, triggers in found.items():
        rows = [row for row in triggers.values_list("pk", "prefix", "role") if row[1] not in known]
        rng.shuffle(rows)
        pools[origin] = {text: (pk, _Look.of(text, role)) for pk, text, role in rows}
    return pools


def _nearest(look: _Look, pool: _Pool) -> str | None:
    alike = (text for text, (_, other) in pool.items() if look.is_like(other))
    return min(alike, key=lambda text: look.distance(pool[text][1]), default=None)
