"""When two keys are the same key: the same layer and index in one key space."""

import re
from dataclasses import dataclass

KEY = "key"
"""The unit of a feed-forward block. Any other kind of unit names itself and what defines it."""

_DIGEST = re.compile(r"[0-9a-f]{40}")


@dataclass(frozen=True, slots=True)
class KeySpace:
    """The corpus, the precision and the name that a model was loaded by are no part of it."""

    weights: str
    """As `weights_of` gives it."""
    unit: str = KEY
    sign: str = "positive"
    """The end that is ranked. The other end of a key has other triggers, and other labels."""


def weights_of(model: str, revision: str | None) -> str:
    """A commit or a folder's fingerprint stands alone, since aliases and copies share it.

    A file made elsewhere may state a branch or nothing. Then only the name can tell models apart.
    """
    if revision and _DIGEST.fullmatch(revision):
        return revision
    return f"{model}@{revision or ''}"
