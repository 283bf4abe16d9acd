"""The tokens that each key's value promotes, from a values analysis of the model."""

from functools import lru_cache

from annotate.runs.models import Job, Run
from annotate.runs.stores import read_result
from annotate.studies.key_labels import sign_of
from mining.analyses.promoted import PromotedTokens


def promotions_for(run: Run) -> PromotedTokens | None:
    """From an analysis of this run's own keys, else one of all keys, else any: the latest.

    A raw readout is passed over, as a key's page reads its value through the final norm.
    """
    analyses = Job.objects.filter(
        kind="values", state=Job.State.DONE, archived=False, model=run.model, revision=run.revision
    ).select_related("source_run")
    normed = (job for job in analyses if job.options.get("readout") != "raw")
    fitting = [job for job in normed if _end_read_by(job) == sign_of(run)]
    chosen = max(
        fitting,
        key=lambda job: (job.source_run_id == run.pk, _read_all_keys(job), job.pk),
        default=None,
    )
    return _indexed(chosen, chosen.result.name) if chosen else None


def _read_all_keys(analysis: Job) -> bool:
    return analysis.options.get("keys_per_layer") == "all" and not analysis.options.get("keys")


def _end_read_by(analysis: Job) -> str:
    """The negative end reads −v, which promotes other tokens. An imported analysis has no run."""
    if analysis.source_run:
        return sign_of(analysis.source_run)
    return str(analysis.options.get("sign", "positive"))


@lru_cache(maxsize=4)
def _indexed(analysis: Job, _file: str) -> PromotedTokens:
    """A result never changes, and indexing a whole model's takes too long to do for each page."""
    return PromotedTokens(read_result(analysis))
