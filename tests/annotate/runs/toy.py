"""A job whose parts list the shards behind them, so that one lost or counted twice shows."""

import json
from datetime import timedelta

from django.db.models.functions import Now

from annotate.runs.models import Job, Step
from annotate.runs.stores import open_store, read_result
from mining.analyses.result import Header
from mining.triggers.storing import write_store
from mining.work import Shard
from tests.support.factories import key_records

UNITS = 10


class Toy:
    def __init__(self):
        self.shards, self.ran, self.hints, self.kind = 3, [], [], None
        self.pauses, self.plans_while_running = [], False
        self.during = lambda number: None
        """Called in the middle of each shard."""
        self.rescoring = lambda number: None
        self.planned = lambda number: None
        """Called once each shard has been yielded."""

    def for_request(self, request):
        self.kind = request.kind
        return self

    def plan(self, folder, tick):
        for number in range(self.shards):
            (folder / str(number)).write_text(str(number), encoding="utf-8")
            yield Shard(folder / str(number), UNITS)
            self.planned(number)

    def run(self, shard, out, merged, tick):
        number = int(shard.read_text(encoding="utf-8"))
        self.hints.append(
            (number, json.loads(merged.read_text(encoding="utf-8")) if merged else [])
        )
        tick(UNITS // 2)
        self.during(number)
        tick(UNITS // 2)
        out.write_text(json.dumps([number]), encoding="utf-8")
        self.ran.append(number)

    def merge(self, parts, out):
        out.write_text(
            json.dumps([n for part in parts for n in json.loads(part.read_text(encoding="utf-8"))]),
            encoding="utf-8",
        )

    def select(self, merged, shard, folder, tick):
        for number in json.loads(merged.read_text(encoding="utf-8")):
            (folder / str(number)).write_text(
                shard(number).read_text(encoding="utf-8"), encoding="utf-8"
            )
            yield Shard(folder / str(number), UNITS // 2)

    def rescore(self, shard, out, tick):
        tick(1)
        self.rescoring(int(shard.read_text(encoding="utf-8")))
        out.write_text(shard.read_text(encoding="utf-8"), encoding="utf-8")

    def finish(self, merged, shard, out, tick, rescored=()):
        found = sorted(
            int(shard(n).read_text(encoding="utf-8"))
            for n in json.loads(merged.read_text(encoding="utf-8"))
        )
        again = sorted(int(scores.read_text(encoding="utf-8")) for scores in rescored)
        if self.kind == "mine":
            header = {"model": "toy", "top": 25, "found": found, "rescored": again}
            write_store(out, header, key_records(3, 2))
        else:
            out.write_text(
                json.dumps(dict.fromkeys(Header.__annotations__) | {"found": found}),
                encoding="utf-8",
            )


def fresh(job):
    return Job.objects.get(pk=job.pk)


def found(job):
    """The shards that went into a finished job's result."""
    job = fresh(job)
    return (open_store(job).header if job.is_run else read_result(job))["found"]


def expire_leases():
    Step.objects.filter(state="running").update(lease_until=Now() - timedelta(seconds=1))


def raising(error, shard=1):
    def during(number):
        if number == shard:
            raise error

    return during
