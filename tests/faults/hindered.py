"""The real miner, which obeys the files in FAULT_ORDERS after the first batch of a shard."""

import os
import resource
import signal
import time
from dataclasses import replace
from pathlib import Path

from mining.triggers.job import Mining
from mining.triggers.shards import read_shard

ORDERS = Path(os.environ["FAULT_ORDERS"])
MOST_SENTENCES = 400
"""Keeps the demo short."""


class Hindered(Mining):
    def __init__(self, request):
        options = request.corpus_options | {"max_sentences": MOST_SENTENCES}
        super().__init__(replace(request, corpus_options=options))

    def plan(self, folder, tick):
        """Held, it stops with its first four shards on offer."""
        for number, shard in enumerate(super().plan(folder, tick)):
            is_held = number == 3 and (ORDERS / "hold-plan").exists()
            if is_held:
                from annotate.runs.engine.execute import OFFER_SECONDS

                time.sleep(OFFER_SECONDS)
            yield shard
            if is_held:
                _obey("plan", None)

    def run(self, shard, out, merged, tick):
        number, limits = read_shard(shard)[0]["number"], resource.getrlimit(resource.RLIMIT_FSIZE)

        def obedient_tick(units):
            tick(units)
            _obey(number, limits)

        try:
            super().run(shard, out, merged, obedient_tick)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        with (ORDERS / "mined").open("a", encoding="utf-8") as record:
            record.write(f"{number} {os.getpid()}\n")


def _obey(number, limits):
    if (ORDERS / f"die-{number}").exists():
        os.kill(os.getpid(), signal.SIGKILL)
    if (ORDERS / f"fill-{number}").exists():
        # The kernel then refuses the part's writes half way, and no disk has to be filled.
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        held = (ORDERS / f"hold-{number}").rename(ORDERS / f"held-{number}-{os.getpid()}")
    except FileNotFoundError:
        return
    while held.exists():
        time.sleep(0.05)
