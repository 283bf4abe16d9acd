"""How a run was mined, in the words that its page, an export's card and the methods share."""

from annotate.runs.models import Job
from mining.triggers.method import HOOK_POINT

NOT_RECORDED = "Not recorded"


def mined_by_keylore(run: Job) -> bool:
    """Another tool can write a run file too, and then only what the file states is known."""
    return not run.imported or "keylore" in run.provenance.versions


def precision(run: Job) -> str:
    """Empty if it is not known: a file that names none is imported as float32."""
    scored_in = run.provenance.scored_in
    if run.dtype == "float32":
        return run.dtype if scored_in or mined_by_keylore(run) else ""
    if scored_in == "float32":
        return f"{run.dtype}, with the kept prefixes rescored in float32"
    return f"{run.dtype}, with no rescoring in float32" if scored_in else run.dtype


def method_of(run: Job) -> list[tuple[str, str]]:
    stated = run.provenance
    # Release 1 read the same point, but did not write it down.
    hook_point = stated.hook_point or (HOOK_POINT if mined_by_keylore(run) else "")
    start = "None" if stated.start_token is None else stated.start_token
    if stated.start_token and stated.start_token_id is not None:
        start += f" (id {stated.start_token_id})"
    facts = {
        "Precision": precision(run),
        "Ranking": stated.ranking,
        "Hook point": hook_point,
        "Start token": start,
    }
    return [(name, text or NOT_RECORDED) for name, text in facts.items()]
