"""Queueing the analyses that a profile lacks."""

from collections.abc import Collection

from django.db.models import QuerySet

from annotate.accounts.models import User
from annotate.analyses.profile.gather import analyses_of
from annotate.analyses.profile.weights import Weights
from annotate.runs.models import Corpus, Job, Run
from annotate.runs.queueing import queue_job, usable_weights
from mining.catalog import KINDS
from mining.errors import UserError
from mining.key_space import KEY


def text_corpora() -> QuerySet[Corpus]:
    return Corpus.objects.filter(holds=Corpus.Holds.TEXT, archived=False, problem="")


def usual_corpus(weights: Weights, kind: str) -> Corpus | None:
    """For attention a treebank, if there is one. Otherwise what the model was last mined on."""
    corpora = list(text_corpora())
    treebanks = [
        corpus
        for corpus in corpora
        if any(".conllu" in name.lower() for name in (corpus.location, *corpus.file_names))
    ]
    mined = weights.jobs().filter(kind="mine", corpus__in=corpora).first()
    if kind == "attention" and treebanks:
        return treebanks[0]
    return mined.corpus if mined else next(iter(corpora), None)


def queue_missing(
    weights: Weights, user: User, kinds: Collection[str] = (), corpus: Corpus | None = None
) -> list[Job]:
    """Queue those of `kinds` that are neither there nor on their way, with default settings.

    With no `kinds`, every part that has no result at all.
    """
    if not weights.revision:
        raise UserError(
            f"The results of “{weights.model}” name no revision, so new ones might be of other "
            "weights. Queue an analysis from its own form to start a new profile."
        )
    wanted = [
        part.name
        for part in analyses_of(weights)
        if part.can_queue and (part.name in kinds if kinds else part.state == "missing")
    ]
    reads = {
        kind: corpus or usual_corpus(weights, kind)
        for kind in wanted
        if KINDS[kind].reads == "corpus"
    }
    if None in reads.values():
        raise UserError("There is no corpus for the analyses to read. Add one first.")
    return [_queue(weights, kind, reads.get(kind), user) for kind in wanted]


def _queue(weights: Weights, kind: str, corpus: Corpus | None, user: User) -> Job:
    # A job queued here has had its model checked, which an imported one has not.
    like = weights.jobs().order_by("imported", "-id")[0]
    # Agreement is a few percent at most, so only a run of all keys is worth reading again.
    of_keys = weights.jobs().filter(unit=KEY)
    runs = Run.objects.filter(pk__in=of_keys, corpus=corpus, options__keys_per_layer="all")
    run = next(
        (
            run
            for run in (runs if KINDS[kind].reuses_triggers else ())
            if not run.options.get("keys") and (run.is_active or run.result)
        ),
        None,
    )
    return queue_job(kind, model=usable_weights(like), corpus=corpus, source_run=run, user=user)
