"""Mining in tests, step by step, as workers would."""

import os
import random
import tempfile
from pathlib import Path
from unittest.mock import patch

from mining.models.spec import ModelSpec
from mining.triggers.job import Mining
from mining.triggers.store import TriggerStore
from mining.work import Request
from tests.mining.triggers.plain import DEVICE
from tests.support.finishing import finish


def request_for(folder, model, texts, dtype="float32", **options):
    corpus = folder / "corpus.txt"
    corpus.write_text("\n".join(texts), encoding="utf-8")
    spec = (
        model if isinstance(model, ModelSpec) else ModelSpec(str(model), dtype=dtype, device=DEVICE)
    )
    return Request("mine", spec, options, (str(corpus),), {"split": "lines"})


def mine(folder, model, texts, *, shard=0, batch=0, shuffle=None, **options):
    """With `shuffle`, a seed, shards run in a random order and merge in random groups."""
    folder = Path(tempfile.mkdtemp(dir=folder))
    request = request_for(folder, model, texts, **options)
    sizes = {"KEYLORE_SHARD_TOKENS": str(shard), "KEYLORE_BATCH_TOKENS": str(batch)}
    with patch.dict(os.environ, sizes):
        shards = list(Mining(request).plan(folder, _no_tick))
        order, rng = list(shards), random.Random(shuffle)
        if shuffle is not None:
            rng.shuffle(order)
        parts = []
        for each in order:
            ticks, part = [], each.path.with_suffix(".part")
            hint = rng.choice([*parts, None] if shuffle is not None else parts or [None])
            Mining(request).run(each.path, part, hint, ticks.append)
            assert sum(ticks) == each.units
            parts.append(part)
            if shuffle is None or rng.random() < 0.5:
                Mining(request).merge(parts[-2:], part.with_suffix(".merged"))
                parts[-2:] = [part.with_suffix(".merged")]
        Mining(request).merge(parts, folder / "all")
        finish(request, folder / "all", shards, folder / "store")
    return TriggerStore(folder / "store")


def _no_tick(units):
    pass
