"""Saying where an imported job's model and dictionaries are on this machine."""

from collections.abc import Sequence
from dataclasses import replace

from annotate.runs.confinement import confine_model
from annotate.runs.dictionaries import given_dictionaries
from annotate.runs.models import Job
from annotate.runs.models.job import dictionary_row
from annotate.web.errors import Conflict
from mining.errors import UserError
from mining.models.dictionaries.locating import same_dictionaries
from mining.models.locating import MadeWith, locate_model


def set_local_model(job: Job, name: str) -> str:
    """Give the job this model, unsaved, if it may have its weights. Returns a warning, or ""."""
    stated = job.provenance
    made = MadeWith(job.model, job.revision, stated.weights_fingerprint, stated.layers)
    spec, warning = locate_model(replace(job.spec(), name=name, dictionaries=()), made)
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


def move_dictionaries(job: Job, names: Sequence[str]) -> None:
    """Find the job's dictionaries, by their content, in these folders or repositories."""
    with given_dictionaries(names) as given:
        if not given:
            raise UserError("Name the folder of its dictionaries, or their Hugging Face id.")
        found = same_dictionaries(job.dictionary_specs, given)
    job.dictionaries = list(map(dictionary_row, found))
    job.save(update_fields=["dictionaries"])
