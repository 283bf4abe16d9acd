"""What a run's units are called. Above `mining`, nothing else depends on their kind."""

from annotate.runs.models import Job
from mining.key_space import KEY


def unit_name(job: Job) -> str:
    """Either “key” or “feature”. Both take an s."""
    return "key" if job.unit == KEY else "feature"
