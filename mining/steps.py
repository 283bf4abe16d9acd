"""Which steps a job has, in what order. The local runner and the workers both follow this."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Any


class StepKind(StrEnum):
    """In the order that they follow one another."""

    PLAN = "plan"
    """Cuts the work into shards."""
    SHARD = "shard"
    """Turns one shard into a part."""
    MERGE = "merge"
    """Turns several parts into one."""
    SELECT = "select"
    """Cuts the merged part's candidates that need float32 into shards."""
    RESCORE = "rescore"
    """Scores one of those shards."""
    FINISH = "finish"
    """Writes the result."""


PRIORITY = (
    StepKind.FINISH,
    StepKind.SELECT,
    StepKind.RESCORE,
    StepKind.MERGE,
    StepKind.PLAN,
    StepKind.SHARD,
)
"""Which waiting step goes first. Parts are merged before more are made."""

MERGE_PARTS = 8
"""How many parts gather before they are merged. It bounds the disk that a job needs."""


def steps_of(kind: str, dtype: str, options: Mapping[str, Any]) -> list[StepKind]:
    """Each begins once all before it are done, but for shards and merges, which may start early."""
    rescores = kind == "mine" and dtype != "float32" and options.get("rescore") != "none"
    left_out = () if rescores else (StepKind.SELECT, StepKind.RESCORE)
    return [step for step in StepKind if step not in left_out]


def merge_is_due(unmerged_shards: int, merges: int) -> bool:
    """Early merges come sooner, since what they find lets later shards skip weak candidates."""
    return unmerged_shards >= min(MERGE_PARTS, 1 << merges)
