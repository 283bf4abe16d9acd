"""Reading facts from tables, JSON Lines and JSON."""

import html
import json
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from mining.corpus import CorpusSummary
from mining.corpus.decoding import clean
from mining.corpus.json_values import is_json, json_values
from mining.corpus.sources import NotText, Source, find_sources
from mining.corpus.tables import fold, parse_table
from mining.errors import UserError

MAX_FACTS = 100_000

_NAMES = {
    "subject": ("subject", "sub_label", "subj"),
    "answer": ("answer", "object", "obj_label", "attribute", "target", "obj"),
    "relation": ("relation", "relation_name", "relation_id"),
    # Templates written for use with no examples before them come first.
    "template": (
        "template",
        "prompt_template",
        "prompt_templates_zs",
        "prompt_templates",
        "prompt",
    ),
}
_LISTS = ("samples", "facts", "relations", "data")
_SLOT = re.compile(r"\{\s*(?:subject|0)?\s*\}", re.IGNORECASE)
_ESCAPES = re.compile(r"(?:\\u[0-9a-fA-F]{4})+")
_ENTITY = re.compile(r"&(?:amp|quot|apos|lt|gt|#\d{2,6}|#x[0-9a-fA-F]{2,5});")

_Record = tuple[str, Mapping[str, Any]]
"""Where a fact is written, and its fields under the names of `_NAMES`."""


@dataclass(frozen=True, slots=True)
class Fact:
    subject: str
    answer: str
    template: str

    def prompt(self) -> tuple[str, list[tuple[int, int]]]:
        return fill(self.template, self.subject)


@dataclass(frozen=True)
class Relation:
    name: str
    facts: list[Fact]


def fill(template: str, subject: str) -> tuple[str, list[tuple[int, int]]]:
    """The prompt, and the spans of characters that are the subject."""
    text, *rest = _SLOT.split(template)
    spans = []
    for after in rest:
        spans.append((len(text), len(text) + len(subject)))
        text += subject + after
    return text, spans


def make_fact(subject: str, answer: str, template: str) -> Fact:
    """The answer is read after a space, so a space that ends the template would be a second."""
    fact = Fact(*map(_as_it_looks, (subject, answer, template)))
    for part in ("subject", "answer"):
        if not getattr(fact, part):
            raise UserError(f"The fact has no {part}.")
    _check_template(fact.template)
    return fact


def read_facts(
    sources: Sequence[str | Path], template: str = "", summary: CorpusSummary | None = None
) -> list[Relation]:
    """Facts by relation, in the order written. `template` replaces the files' own."""
    summary = summary or CorpusSummary()
    if template:
        _check_template(template)
    relations: dict[str, Relation] = {}
    for source in find_sources(sources, summary):
        for where, fields in _records(source, summary):
            texts = {name: _text(fields.get(name), name, where, summary) for name in _NAMES}
            try:
                fact = make_fact(texts["subject"], texts["answer"], template or texts["template"])
            except UserError as error:
                raise UserError(f"{where}: {error}") from error
            name = texts["relation"] or PurePosixPath(source.name).name.partition(".")[0]
            relations.setdefault(name.casefold(), Relation(name, [])).facts.append(fact)
            summary.add_sentence("\t".join((fact.template, fact.subject, fact.answer)))
            if summary.sentences > MAX_FACTS:
                raise UserError(f"There are more than {MAX_FACTS:,} facts, the limit for one job.")
    if not relations:
        names = ", ".join(Path(source).name for source in sources[:5]) or "what was given"
        raise UserError(f"No facts were found in {names}.")
    return list(relations.values())


def _as_it_looks(text: str) -> str:
    """A no-break space or a decomposed accent would change the tokens without being seen."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").strip()


def _check_template(template: str) -> None:
    example = "such as “The capital of {} is”"
    if not template:
        raise UserError(
            f"There is no template. Add a “template” column or field, {example}, or give one "
            "with the template option."
        )
    if not _SLOT.search(template):
        raise UserError(
            f"The template “{template:.200}” has no slot. "
            f"Put {{}} where the subject goes, {example}."
        )


def _records(source: Source, summary: CorpusSummary) -> Iterator[_Record]:
    try:
        yield from _json(source, summary) if is_json(source) else _table(source, summary)
        summary.files += 1
    except NotText:
        if source.named:
            raise
        summary.count("skipped_files", f"{source.name} is not text")


def _table(source: Source, summary: CorpusSummary) -> Iterator[_Record]:
    table = parse_table(source, summary, [name for names in _NAMES.values() for name in names])
    places = {field: table.column(*names) for field, names in _NAMES.items()}
    if table.width and (places["subject"] is None or places["answer"] is None):
        found = f"its columns are {', '.join(table.header)}" if table.header else "it has none"
        raise UserError(
            f"{source.name} needs a header with the columns “subject” and “answer”, and may have "
            f"“relation” and “template”; {found:.300}."
        )
    for row in table.rows:
        where = f"{source.name}, line {row.line}"
        if row.problem:
            raise UserError(f"{where}: {row.problem}. A cell that holds a separator needs quotes.")
        yield where, {field: row.cells[at] for field, at in places.items() if at is not None}


def _json(source: Source, summary: CorpusSummary) -> Iterator[_Record]:
    for line, value in json_values(source, summary):
        yield from _walk(value, {}, f"{source.name}, line {line}")


def _walk(value: Any, inherited: Mapping[str, Any], where: str) -> Iterator[_Record]:
    """A fact takes its relation and template from the objects around it, unless it has its own."""
    if isinstance(value, list):
        for number, item in enumerate(value, 1):
            yield from _walk(item, inherited, f"{where}, item {number}")
        return
    if not isinstance(value, dict):
        raise UserError(f"{where}: a fact must be an object with a “subject” and an “answer”.")
    written = {fold(name): each for name, each in value.items() if each not in (None, "", [])}
    fields = dict(inherited)
    for field, names in _NAMES.items():
        for name in reversed(names):
            fields[field] = written.get(fold(name), fields.get(field))
    lists = [
        each for name, each in value.items() if fold(name) in _LISTS and isinstance(each, list)
    ]
    if lists and not fields["subject"]:
        fields["relation"] = written.get("name", fields["relation"])
        yield from _walk(lists[0], fields, where)
    else:
        yield where, fields


def _text(value: Any, field: str, where: str, summary: CorpusSummary) -> str:
    """Names that were escaped twice, such as `Bras\\\\u00edlia`, are read as they were meant."""
    if field == "template" and isinstance(value, list):
        value = value[0]
    if isinstance(value, dict | list | bool):
        raise UserError(f"{where}: the {field} must be text.")
    text = "" if value is None else str(value)
    text = _ESCAPES.sub(lambda match: json.loads(f'"{match[0]}"'), text)
    text = _ENTITY.sub(lambda match: html.unescape(match[0]), text)
    return _as_it_looks(clean(text, where, summary))
