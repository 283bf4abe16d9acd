"""Finding jobs by their key space. `via` is the path to a job from the rows being filtered."""

from django.db.models import Q, QuerySet

from annotate.runs.models import Job, Run
from mining.key_space import KEY


def same_units(job: Job, via: str = "") -> Q:
    """The job's key space, at either end."""
    return _at(via, weights=job.weights, unit=job.unit)


def same_space(job: Job, via: str = "") -> Q:
    return same_units(job, via) & _at(via, sign=job.sign)


def maybe_same_weights(job: Job, via: str = "") -> Q:
    """For blinding, where a doubt counts: a commit that edits a README changes no weight."""
    alike = _at(via, weights=job.weights) | _at(via, model=job.model)
    # It ties a model from the Hub to a copy in a folder, but release 1 did not record it.
    if job.fingerprint:
        alike |= _at(via, fingerprint=job.fingerprint)
    return alike


def maybe_same_space(job: Job, via: str = "") -> Q:
    return maybe_same_weights(job, via) & _at(via, unit__in=_sharing_units(job), sign=job.sign)


def _sharing_units(job: Job) -> set[str]:
    """Two runs may have one layer's dictionary in common, and not the others."""
    own = {one.digest for one in job.dictionary_specs}
    others = Job._base_manager.filter(maybe_same_weights(job)).exclude(unit=KEY) if own else ()
    sharing = (other for other in others if own & {one.digest for one in other.dictionary_specs})
    return {job.unit, *(other.unit for other in sharing)}


def twin_runs(job: Job) -> QuerySet[Run]:
    """The finished runs whose labels also describe this job's keys."""
    return Run.objects.filter(same_space(job), state=Run.State.DONE)


def _at(via: str, **fields: object) -> Q:
    return Q(**{f"{via}__{name}" if via else name: value for name, value in fields.items()})
