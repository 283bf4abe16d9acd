"""What a key's coefficient depends on (Geva et al. 2021, section 3.2).

Delete one token id of a trigger, and read `(m′ − m) / |m|` at the new last token.
"""

import random
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from mining.analyses.intervals import mean, mean_interval
from mining.analyses.memory_results import DELETIONS, AblationKey, AblationLayer, AblationResult
from mining.analyses.piecewise import Json, Piecewise, Plan
from mining.analyses.result import Header
from mining.catalog import AblationOptions
from mining.errors import UserError
from mining.forward.passes import coefficients
from mining.models.loading import LoadedModel
from mining.triggers.store import TriggerStore
from mining.work import Tick

SHORTEST = 3
"""A shorter trigger has no inner token."""
WEAKEST = 0.01
"""A relative change of a smaller coefficient is mostly noise."""
SHARD_TRIGGERS = 100
TICK_TRIGGERS = 25


def inner_token(seed: int, layer: int, index: int, ids: list[int]) -> int:
    """The place of the random deletion, which depends on the trigger alone and not on its shard."""
    return random.Random(f"{seed} {layer} {index} {ids}").randrange(1, len(ids) - 1)


class Ablation(Piecewise[AblationOptions]):
    def divide(self, tick: Tick) -> Plan:
        store = self.open_run()
        sign = store.header["sign"]
        tasks, too_short = [], 0
        layers = self._sample(store)
        for layer, indices in layers.items():
            triggers = []
            for index in indices:
                key = store.key(layer, index)
                best = [*key.triggers, *key.reserve][: self.options.max_triggers]
                kept = [[index, t.token_ids] for t in best if len(t.token_ids) >= SHORTEST]
                too_short += len(best) - len(kept)
                triggers += kept
            tick(0)
            for start in range(0, len(triggers), SHARD_TRIGGERS):
                chunk = triggers[start : start + SHARD_TRIGGERS]
                tasks.append((len(chunk), {"layer": layer, "sign": sign, "triggers": chunk}))
        if not tasks:
            raise UserError(
                f"No trigger of these keys has {SHORTEST} or more tokens, so there is nothing to "
                "delete. Use a corpus with longer sentences."
            )
        return Plan.on_run(store, tasks, layers=list(layers), too_short=too_short)

    def _sample(self, store: TriggerStore) -> dict[int, list[int]]:
        layers = defaultdict(list)
        for key in store.summaries():
            if key.index is not None:
                layers[key.layer].append(key.index)
        rng, most = random.Random(self.options.seed), self.options.max_keys
        return {
            layer: sorted(rng.sample(sorted(indices), min(most, len(indices))))
            for layer, indices in sorted(layers.items())
        }

    def measure(self, model: LoadedModel, task: Json, tick: Tick) -> Json:
        layer, triggers, changes = task["layer"], task["triggers"], []
        # On the negative end the ranked score is −m, so that a loss is below zero at either end.
        sign = -1 if task["sign"] == "negative" else 1
        for start in range(0, len(triggers), TICK_TRIGGERS):
            chunk = triggers[start : start + TICK_TRIGGERS]
            changes += [
                [index, [sign * (deleted - m) / abs(m) for deleted in after]]
                for index, m, *after in self._delete(model, layer, chunk)
                if abs(m) >= WEAKEST
            ]
            tick(len(chunk))
        return {"layer": layer, "changes": changes, "too_weak": len(triggers) - len(changes)}

    def _delete(
        self, model: LoadedModel, layer: int, triggers: list[tuple[int, list[int]]]
    ) -> Iterator[tuple[float, ...]]:
        """Each trigger's key, its coefficient, and that after each of `DELETIONS`."""
        prefixes = []
        for index, ids in triggers:
            inner = inner_token(self.options.seed, layer, index, ids)
            prefixes += [ids, ids[1:], ids[:inner] + ids[inner + 1 :]]
        found = coefficients(model, prefixes, [(layer, index) for index, _ in triggers])
        for n, (index, _) in enumerate(triggers):
            whole, no_first, no_inner = (m[:, n].tolist() for m in found[3 * n : 3 * n + 3])
            # A causal model reads a trigger without its last token on the way to the whole one.
            yield index, whole[-1], no_first[-1], whole[-2], no_inner[-1]

    def summarise(self, head: Header, notes: Json, pieces: list[Json]) -> AblationResult:
        keys = list(_by_key(pieces))
        return {
            **head,
            "sign": notes["sign"],
            "layers": [
                _layer(layer, [key for key in keys if key["layer"] == layer])
                for layer in notes["layers"]
            ],
            "keys": keys,
            "too_short": notes["too_short"],
            "too_weak": sum(piece["too_weak"] for piece in pieces),
        }


def _by_key(pieces: list[Json]) -> Iterator[AblationKey]:
    changes = defaultdict(list)
    for piece in pieces:
        for index, change in piece["changes"]:
            changes[piece["layer"], index].append(change)
    for (layer, index), rows in changes.items():
        first, last, inner = np.mean(rows, axis=0).tolist()
        yield AblationKey(
            layer=layer, index=index, triggers=len(rows), first=first, last=last, random=inner
        )


def _layer(layer: int, keys: list[AblationKey]) -> AblationLayer:
    changes = {name: [key[name] for key in keys] for name in DELETIONS}
    return {
        "layer": layer,
        "keys": len(keys),
        "triggers": sum(key["triggers"] for key in keys),
        "first": mean(changes["first"]),
        "last": mean(changes["last"]),
        "random": mean(changes["random"]),
        "intervals": {name: mean_interval(changes[name]) for name in DELETIONS},
    }
