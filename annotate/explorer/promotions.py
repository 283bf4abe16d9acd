"""The tokens that each key's value promotes, from the model's latest values analysis."""

from collections import defaultdict
from functools import lru_cache

from annotate.explorer.labels import Address, sign_of
from annotate.runs.models import Job, Run
from annotate.runs.stores import read_result


class Promotions:
    def __init__(self, analysis: Job) -> None:
        promoted = read_result(analysis)["promoted"]
        self._vocabulary: list[str] = promoted["vocabulary"]
        self._places: dict[Address, list[int]] = {
            (layer["layer"], index): places
            for layer in promoted["layers"]
            for index, places in zip(layer["indices"], layer["tokens"], strict=True)
        }
        self._keys: dict[str, set[Address]] = defaultdict(set)
        folded = [_fold(token) for token in self._vocabulary]
        for address, places in self._places.items():
            for place in places:
                self._keys[folded[place]].add(address)

    def tokens(self, address: Address) -> list[str]:
        return [self._vocabulary[place] for place in self._places.get(address, [])]

    def keys_promoting(self, token: str) -> set[Address]:
        """Case and the spaces around a token are ignored."""
        return self._keys.get(_fold(token), set())


def promotions_for(run: Run) -> Promotions | None:
    """From an analysis of this run's own keys where there is one."""
    analyses = Job.objects.filter(
        kind="values", state=Job.State.DONE, archived=False, model=run.model, revision=run.revision
    ).select_related("source_run")
    fitting = [
        job for job in analyses if job.source_run is None or sign_of(job.source_run) == sign_of(run)
    ]
    chosen = max(fitting, key=lambda job: (job.source_run_id == run.pk, job.pk), default=None)
    return _indexed(chosen, chosen.result.name) if chosen else None


@lru_cache(maxsize=4)
def _indexed(analysis: Job, _file: str) -> Promotions:
    """A result never changes, and indexing a whole model's takes too long to do for each page."""
    return Promotions(analysis)


def _fold(token: str) -> str:
    return token.strip().casefold()
