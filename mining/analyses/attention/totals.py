"""Running totals over sentences. They merge in any order, and their size has a ceiling."""

import json
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mining.files import atomic_path

OPENING = 10
"""Variability is measured over this many first tokens."""

OPENINGS_KEPT_BYTES = 64 * 2**20
"""Variability needs each sentence's distance from the corpus's mean, which is known only at the
end. Up to this size the sentences' opening weights are kept; past it they are computed again."""

Exemplar = dict[str, Any]


@dataclass
class Totals:
    keep: int
    """How many exemplars each head keeps."""
    counts: Counter[str] = field(default_factory=Counter)
    sums: dict[str, NDArray[np.float64]] = field(default_factory=dict)
    """Each is [layers, heads], but for `opening`, which is [layers, heads, cells]."""
    exemplars: list[list[Exemplar]] = field(default_factory=list)
    """One list for each head, layer by layer."""
    openings: list[NDArray[np.float32]] | None = field(default_factory=list)
    """Blocks of [sentences, layers, heads, cells]. None once they have outgrown their room."""
    plan: dict[str, Any] = field(default_factory=dict)
    """What planning learnt about the whole corpus."""

    def absorb(self, other: "Totals") -> None:
        self.counts.update(other.counts)
        self.plan |= other.plan
        for name, values in other.sums.items():
            self.sums[name] = self.sums[name] + values if name in self.sums else values
        if other.exemplars:
            mine = self.exemplars or [[] for _ in other.exemplars]
            self.exemplars = [
                _strongest(a + b, self.keep) for a, b in zip(mine, other.exemplars, strict=True)
            ]
        if self.openings is None or other.openings is None:
            self.openings = None
        else:
            blocks = self.openings + other.openings
            fits = sum(block.nbytes for block in blocks) <= OPENINGS_KEPT_BYTES
            self.openings = blocks if fits else None

    def save(self, path: Path) -> None:
        # Tags are users' text, so they go in the JSON and never name an array.
        header = {
            "keep": self.keep,
            "counts": self.counts,
            "plan": self.plan,
            "sums": list(self.sums),
            "exemplars": self.exemplars,
            "openings": None if self.openings is None else len(self.openings),
        }
        encoded = np.frombuffer(json.dumps(header).encode(), dtype=np.uint8)
        with atomic_path(path) as scratch, scratch.open("wb") as file:
            np.savez(file, encoded, *self.sums.values(), *(self.openings or []))

    @classmethod
    def load(cls, path: Path) -> "Totals":
        with np.load(path) as file:
            encoded, *arrays = (file[f"arr_{place}"] for place in range(len(file.files)))
        header = json.loads(encoded.tobytes())
        names = header["sums"]
        return cls(
            header["keep"],
            Counter(header["counts"]),
            dict(zip(names, arrays[: len(names)], strict=True)),
            header["exemplars"],
            None if header["openings"] is None else arrays[len(names) :],
            header["plan"],
        )


def _strongest(exemplars: list[Exemplar], keep: int) -> list[Exemplar]:
    """The largest weights, ties by corpus order, with a repeated sentence shown once."""
    by_text: dict[str, Exemplar] = {}
    for exemplar in sorted(exemplars, key=lambda each: (-each["weight"], each["sentence_index"])):
        by_text.setdefault(exemplar["text"], exemplar)
    return list(by_text.values())[:keep]
