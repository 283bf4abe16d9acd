"""The mining benchmark's figures that do not depend on the machine."""

import statistics
from collections import Counter
from typing import Any

from mining.triggers.store import TriggerStore

BASELINE_KEYS = ",".join(f"{layer}:{index}" for layer in range(12) for index in range(300))
_REFERENCE = [75, 57, 52, 48, 45, 48, 48, 47, 51, 46, 40, 32]


def baseline(store: TriggerStore) -> dict[str, Any]:
    """GPT-2's last-token baseline over each layer's first 300 keys, in percent."""
    shares: list[list[float]] = [[] for _ in _REFERENCE]
    for key in store.summaries():
        if key.index is not None and key.index < 300:
            shares[key.layer].append(100 * (key.last_token_baseline or 0))
    found = [statistics.mean(layer) for layer in shares]
    return {
        "prefixes": store.header["prefixes"],
        "percent": [round(share, 1) for share in found],
        "reference": _REFERENCE,
        "largest_difference": max(abs(a - b) for a, b in zip(found, _REFERENCE, strict=True)),
        "flags": dict(Counter(flag for key in store.summaries() for flag in key.flags)),
    }


def overlap(low: TriggerStore, exact: TriggerStore) -> dict[str, Any]:
    """How many of a float32 run's triggers a run in low precision has too."""
    keys, sentences, errors, shortfalls = [], [], [0.0], []
    for found, wanted in zip(low.keys(), exact.keys(), strict=True):
        ours = {tuple(trigger.token_ids): trigger.coefficient for trigger in found.triggers}
        theirs = {tuple(trigger.token_ids): trigger.coefficient for trigger in wanted.triggers}
        shared = ours.keys() & theirs.keys()
        keys.append(
            {
                "same_triggers": len(shared) / len(theirs),
                "key": f"{wanted.layer}:{wanted.index}",
                "highest": f"{max(theirs.values()):.3g}",
                "lowest": f"{min(theirs.values()):.3g}",
            }
        )
        errors += [abs(ours[ids] - theirs[ids]) for ids in shared]
        shortfalls += [a - b for a, b in zip(theirs.values(), ours.values(), strict=True)]
        sources = {trigger.sentence_index for trigger in found.triggers}
        sentences += [trigger.sentence_index in sources for trigger in wanted.triggers]
    return {
        "same_triggers": statistics.mean(key["same_triggers"] for key in keys),
        "worst_key": min(keys, key=lambda key: key["same_triggers"]),
        "same_sentences": statistics.mean(map(float, sentences)),
        "largest_coefficient_difference_millionths": 1e6 * max(errors),
        "largest_shortfall_at_any_rank": max(shortfalls),
    }
