"""How busy a GPU could stay on all of a 7B model's keys, from what the host's own steps cost.

The host's steps are real, at full size, on made-up scores. The GPU's time is arithmetic, and so
leaves out its own top-k and the copying of its finds.
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import torch

from benchmarks.harness import arguments, report
from benchmarks.mining_peers import timed
from mining.arrays import Ragged, starts_of
from mining.catalog import MiningOptions
from mining.forward.batches import Packer
from mining.models.loading import load_model
from mining.models.spec import ModelSpec
from mining.steps import MERGE_PARTS
from mining.triggers.activity import Sample
from mining.triggers.candidates import Candidates
from mining.triggers.keys import Rows, choose_rows
from mining.triggers.parts import Part
from mining.triggers.scan import Scan
from tests.support.tiny import tiny_model

TOKENS_A_SECOND = 57_000
"""The most that an H100's matrix units allow a 7B model."""
SHARD_TOKENS = 2**21
RANKS = 100
MERGED_SHARDS = 16
_SAMPLE = 128


def made_up_part(rows: Rows, shards: range, each: int) -> Part:
    """`each` candidates a row, all of which reach the floors of the shards before."""
    rng, size = np.random.default_rng(shards[0]), len(rows) * each
    first, tokens = shards[0] * SHARD_TOKENS, len(shards) * SHARD_TOKENS
    found = {
        "row": np.repeat(np.arange(len(rows), dtype=np.int32), each),
        "score": -np.sort(-rng.random((len(rows), each), np.float32)).ravel(),
        "hash": rng.integers(2**62, size=size),
        "place": first + rng.integers(tokens, size=size),
        "count": np.ones(size, np.int32),
    }
    starts = starts_of(np.repeat(14 * rows.traced, each))
    places = first + rng.choice(tokens, _SAMPLE * each // RANKS, replace=False)
    sample = Sample(places, rng.random((len(places), len(rows)), np.float32))
    trails, active = Ragged(np.ones(starts[-1], np.float32), starts), np.ones(len(rows), np.int64)
    return Part(list(shards), 32, rows, Candidates.from_arrays(found), trails, active, sample)


def main() -> None:
    args = arguments(__doc__).parse_args()
    seconds, options = partial(timed, "perf_counter"), MiningOptions(keys_per_layer="all")
    widths = [200 if args.quick else 14_336] * 32
    rows, rng = choose_rows(options, widths), np.random.default_rng(0)
    starts = starts_of(rng.integers(1, 55, SHARD_TOKENS // 28))
    tokens = Ragged(rng.integers(300, size=starts[-1], dtype=np.int32), starts)
    with tempfile.TemporaryDirectory(prefix="keylore-bench-") as name:
        folder = Path(name)
        model = load_model(
            ModelSpec(str(tiny_model(folder / "model", n_layer=len(widths))), device="cpu")
        )
        paths, writing = [folder / "merged"], 0.0
        made_up_part(rows, range(MERGED_SHARDS), RANKS).write(paths[0])
        for number in range(MERGED_SHARDS, MERGED_SHARDS + MERGE_PARTS):
            part = made_up_part(rows, range(number, number + 1), RANKS // MERGED_SHARDS)
            paths.append(folder / str(number))
            writing += seconds(partial(part.write, paths[-1]))[0] / MERGE_PARTS

        def begin() -> None:
            own, hint = choose_rows(options, widths), Part.read(paths[0])
            Scan(model, own, options, RANKS, tokens, 2**40 + starts[:-1], tokens.values >= 0, hint)
            Packer(tokens, model.start, model.context, 64)

        def merge() -> None:
            Part.merged([Part.read(path) for path in paths], RANKS, 0).write(folder / "next")

        beginning, merging = seconds(begin)[0], seconds(merge)[0] / MERGE_PARTS
    gpu = SHARD_TOKENS / TOKENS_A_SECOND
    host = {"beginning": beginning, "writing": writing, "merging": merging}
    busy = {
        "keylore_mine": gpu / max(gpu + beginning, writing + merging),
        "worker": gpu / (gpu + sum(host.values())),
    }
    figures = {"threads": torch.get_num_threads(), "seconds_a_shard": {"gpu": gpu, **host}}
    report(figures | {"gpu_busy": busy}, args.json)


if __name__ == "__main__":
    main()
