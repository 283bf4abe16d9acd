"""The tokens that each key's value promotes, from a values analysis of the model."""

from functools import lru_cache

from annotate.runs.key_spaces import same_space
from annotate.runs.models import Job, Run
from annotate.runs.stores import read_result
from mining.analyses.promoted import PromotedTokens


def promotions_for(run: Run) -> PromotedTokens | None:
    """From an analysis of this run's own keys, else one of all keys, else any: the latest.

    A raw readout is passed over, as a key's page reads its value through the final norm.
    """
    # The other end reads −v, which promotes other tokens.
    analyses = Job.objects.filter(same_space(run), kind="values", state=Job.State.DONE)
    chosen = max(
        (job for job in analyses if not job.archived and job.options.get("readout") != "raw"),
        key=lambda job: (job.source_run_id == run.pk, _read_all_keys(job), job.pk),
        default=None,
    )
    return _indexed(chosen, chosen.result.name) if chosen else None


def _read_all_keys(analysis: Job) -> bool:
    return analysis.options.get("keys_per_layer") == "all" and not analysis.options.get("keys")


@lru_cache(maxsize=4)
def _indexed(analysis: Job, _file: str) -> PromotedTokens:
    """A result never changes, and indexing a whole model's takes too long to do for each page."""
    return PromotedTokens(read_result(analysis))
