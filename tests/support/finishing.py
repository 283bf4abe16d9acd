"""A job's last steps, driven by hand."""

from mining.catalog import work_for
from mining.steps import StepKind, steps_of


def finish(request, merged, shards, out):
    """Rescoring's shards, where the job has any, run last first."""
    found, rescored = (merged, lambda number: shards[number].path), []
    if StepKind.RESCORE in steps_of(request.kind, request.model.dtype, request.options):
        for shard in reversed(list(work_for(request).select(*found, merged.parent, _no_tick))):
            ticks = []
            rescored.append(shard.path.with_suffix(".scores"))
            work_for(request).rescore(shard.path, rescored[-1], ticks.append)
            assert sum(ticks) in (0, shard.units)
    work_for(request).finish(*found, out, _no_tick, *([rescored] if rescored else []))


def _no_tick(units):
    pass
