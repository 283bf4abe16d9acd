"""Saying where an imported job's model is on this machine."""

from dataclasses import replace

from annotate.runs.confinement import confine_model
from annotate.runs.models import Job
from annotate.web.errors import Conflict
from mining.errors import UserError
from mining.models.locating import MadeWith, locate_model


def set_local_model(job: Job, name: str) -> str:
    """Give the job this model, unsaved, if it may have its weights. Returns a warning, or ""."""
    stated = job.provenance
    made = MadeWith(job.model, job.revision, stated.weights_fingerprint, stated.layers)
    spec, warning = locate_model(replace(job.spec(), name=name), made)
    if len(spec.name) > 500:
        raise UserError("The model's path is longer than 500 characters.")
    job.local_model, job.local_revision = spec.name, spec.revision or ""
    return warning


def move_model(job: Job, name: str) -> str:
    """`set_local_model`, saved, for a name that came from a browser or the API."""
    if not job.imported:
        raise Conflict(f"“{job}” was made here, so its model is the one that it was queued with.")
    warning = set_local_model(job, confine_model(name))
    job.save(update_fields=["local_model", "local_revision"])
    return warning
