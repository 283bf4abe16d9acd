"""Naming the expert of a run's key."""

from annotate.runs.models import Job
from mining.experts import expert_name, expert_of


def expert_label(run: Job, layer: int, index: int | None) -> str:
    """Such as “expert 3”. Empty unless the key is of a mixture of experts."""
    return expert_name(expert_of(run.provenance.experts, layer, index))
