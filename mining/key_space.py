"""When two keys are the same key: the same layer and index in one key space."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import sha256

KEY = "key"
"""The unit of a feed-forward block, an expert's included."""
FEATURE = "feature"
"""The unit of a sparse dictionary."""

_DIGEST = re.compile(r"[0-9a-f]{40}")


@dataclass(frozen=True, slots=True)
class KeySpace:
    """The corpus, the precision and the name that a model was loaded by are no part of it."""

    weights: str
    """As `weights_of` gives it."""
    unit: str = KEY
    """As `units_of` gives it."""
    sign: str = "positive"
    """The end that is ranked. The other end of a key has other triggers, and other labels."""


def units_of(dictionaries: Iterable[str]) -> str:
    """Keys, or the features of the dictionaries with these digests. A digest is of the content."""
    digests = " ".join(sorted(dictionaries))
    return f"{FEATURE}:{sha256(digests.encode()).hexdigest()[:40]}" if digests else KEY


def weights_of(model: str, revision: str | None) -> str:
    """A commit or a folder's fingerprint stands alone, since aliases and copies share it.

    A file made elsewhere may state a branch or nothing. Then only the name can tell models apart.
    """
    if revision and _DIGEST.fullmatch(revision):
        return revision
    return f"{model}@{revision or ''}"
