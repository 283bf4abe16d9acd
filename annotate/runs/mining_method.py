"""How a run was mined, in the words that its page, an export's card and the methods share."""

from collections import Counter
from collections.abc import Iterable

from django.db.models import QuerySet

from annotate.runs.models import Job, Key
from mining.key_space import KEY
from mining.triggers.method import HOOK_POINT

NOT_RECORDED = "Not recorded"


def full_unit_name(run: Job) -> str:
    return "feed-forward key" if run.unit == KEY else f"sparse-dictionary {run.unit_name}"


def mined_by_keylore(run: Job) -> bool:
    """Another tool can write a run file too, and then only what the file states is known."""
    return not run.imported or "keylore" in run.provenance.versions


def precision(run: Job, scored_in: Iterable[str]) -> str:
    """Of some keys, each with its `scored_in`: a large run rescores only a sample of them."""
    known = mined_by_keylore(run) or run.provenance.scored_in
    if run.dtype == "float32":
        # A file that names no precision is imported as float32.
        return run.dtype if known else ""
    keys = Counter(scored_in)
    if not (exact := keys["float32"]):
        return f"{run.dtype}, with no rescoring in float32" if known else run.dtype
    total = f"{keys.total():,} {run.unit_name}s"
    some = "" if exact == keys.total() else f" for {exact:,} of the {total}"
    return f"{run.dtype}, with the triggers rescored in float32{some}"


def method_of(run: Job, keys: QuerySet[Key] | None = None) -> list[tuple[str, str]]:
    """Of all of the run's keys, unless some are given."""
    keys = run.keys.all() if keys is None else keys
    stated = run.provenance
    # Release 1 read the same point, but did not write it down.
    hook_point = stated.hook_point or (HOOK_POINT if mined_by_keylore(run) else "")
    start = "None" if stated.start_token is None else stated.start_token
    if stated.start_token and stated.start_token_id is not None:
        start += f" (id {stated.start_token_id})"
    facts = {
        "Precision": precision(
            run, keys.filter(decoy="", size__gt=0).values_list("scored_in", flat=True)
        ),
        "Ranking": stated.ranking,
        "Hook point": hook_point,
        "Start token": start,
    }
    if stated.rendering:
        how = "The model’s chat template" if stated.rendering == "template" else "“role: content”"
        facts["Conversations"] = f"{how}. Only a message’s content is ranked"
    return [(name, text or NOT_RECORDED) for name, text in facts.items()]
