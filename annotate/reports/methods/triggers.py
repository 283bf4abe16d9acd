"""How the keys' triggers were mined, from the run's header."""

from collections.abc import Iterator

from annotate.reports.labels import Labels
from annotate.reports.methods import units
from annotate.reports.methods.sample import described_keys
from annotate.reports.methods.wording import counted, listed, span
from annotate.runs.mining_method import mined_by_keylore
from annotate.runs.models import Run
from mining.provenance import Provenance

_LEFT_OUT = {
    "skipped_files": ("file", "files"),
    "malformed_rows": ("malformed row", "malformed rows"),
    "headings": ("heading", "headings"),
    "title_lines": ("line above a table", "lines above a table"),
    "boilerplate_lines": ("line of licence text", "lines of licence text"),
}


def sentences(used: Labels) -> Iterator[str]:
    data, keys = used.data, described_keys(used)
    run, sizes = data.run, [key.size for key in keys]
    stated = run.provenance
    unit = stated.unit
    corpus = _corpus(run, unit)
    if mined_by_keylore(run):
        fitting = " that fitted the model’s context" if stated.cut_sentences else ""
        kept = f"the {span(sizes)} distinct" if sizes else "the distinct"
        end = "lowest" if run.sign == "negative" else "highest"
        if talks := stated.source.conversations:
            where = "" if unit == "conversation" else ", if in a conversation,"
            fitting += f"{' and' if fitting else ' that'}{where} ended in a message’s content"
        yield (
            f"{'Each' if fitting else 'Every'} {unit} prefix of {corpus}{fitting} was scored at "
            f"its last token, and each {run.unit_name} kept {kept} prefixes with the {end} "
            f"{units.coefficient_name(stated)}, at most one from a {unit}"
            f"{' or window' if stated.windows else ''}."
        )
        is_line = stated.split == "lines" and not talks
        each = "line was taken as a sentence and" if is_line else unit
        yield f"Each {each} ran alone, {_start(stated)}, and {units.where_read(stated)}."
        yield from _layout(stated, unit)
    else:
        rule = f"gives this rule: “{stated.ranking}”" if stated.ranking else "does not say how."
        yield (
            f"Each {run.unit_name}’s prefixes were chosen from {corpus} by another tool, whose "
            f"file {rule}"
        )
    yield from units.sentences(stated, {key.layer for key in keys})
    yield from _losses(stated, unit)
    # A file that names no seed is imported with 0.
    mined_with = mined_by_keylore(run) and stated.seed is not None
    mining = f"{stated.seed} for mining and " if mined_with else ""
    yield f"The random seed was {mining}{data.study.seed} for the study."


def _corpus(run: Run, unit: str) -> str:
    stated = run.provenance
    name = run.corpus.name if run.corpus else "the corpus"
    size = [] if stated.sentences is None else [counted(stated.sentences, unit)]
    size += [] if stated.prefixes is None else [counted(stated.prefixes, "prefix", "prefixes")]
    start = "the start of " if stated.source.stopped_early else ""
    return f"{start}{name}{f' ({listed(size)})' if size else ''}"


def _start(stated: Provenance) -> str:
    if stated.start_token is None:
        return "with no start token"
    if stated.start_token:
        return f"after the start token {stated.start_token}"
    return "after the tokenizer’s start token if it has one (not recorded)"


def _layout(stated: Provenance, unit: str) -> Iterator[str]:
    if stated.rendering == "template":
        yield (
            "Conversations were rendered by the model’s chat template, and one that began with "
            "the start token got no second one."
        )
    elif stated.rendering == "plain":
        yield (
            "The model has no chat template, so each turn of a conversation was written as "
            "“role: content”, with a line break between turns."
        )
    if stated.lost_turns:
        yield f"The template left out {counted(stated.lost_turns, 'turn')}."
    if stated.long_records:
        yield (
            f"We cut {counted(stated.long_records, unit)} that exceeded the context into "
            f"{counted(stated.windows, 'consecutive window')}, each of which ran alone."
        )


def _losses(stated: Provenance, unit: str) -> Iterator[str]:
    if cut := stated.cut_sentences:
        lost = (
            f", leaving {counted(tokens, 'token')} unscored"
            if (tokens := stated.cut_tokens)
            else ""
        )
        yield f"The context cut {counted(cut, unit)} short{lost}."
    parts = [
        counted(count, *nouns)
        for name, nouns in _LEFT_OUT.items()
        if (count := getattr(stated.source, name))
    ]
    if stated.tokenless_sentences:
        parts.append(f"{counted(stated.tokenless_sentences, unit)} with no token")
    if parts:
        yield f"From the corpus we dropped {listed(parts)}."
