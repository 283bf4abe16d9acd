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
MAX_PROMPT_CHARACTERS = 100_000

_NAMES = {
    "subject": ("subject", "sub_label", "subj"),
    # CounterFact's “target_new” is the false answer that an edit puts in.
    "answer": ("answer", "object", "obj_label", "attribute", "target_true", "target", "obj"),
    "relation": ("relation", "relation_name", "relation_id", "predicate_id"),
    # Templates written for use with no examples before them come first.
    "template": (
        "template",
        "prompt_template",
        "prompt_templates_zs",
        "prompt_templates",
        "pattern",
    ),
    "prompt": ("prompt",),
}
_LISTS = ("samples", "facts", "relations", "data")
_SLOT = re.compile(r"\{\s*(?:subject|0)?\s*\}|\[X\]", re.IGNORECASE)
_ANSWER_SLOT = re.compile(r"\[(?:Y|MASK)\]|<mask>|\{(?:answer|object)\}", re.IGNORECASE)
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
    fact = Fact(_as_it_looks(subject), _as_it_looks(answer), _before_answer(template))
    for part in ("subject", "answer"):
        if not getattr(fact, part):
            raise UserError(f"The fact has no {part}.")
    _check_template(template)
    slots = len(_SLOT.findall(fact.template))
    if len(fact.template) + slots * len(fact.subject) + len(fact.answer) > MAX_PROMPT_CHARACTERS:
        raise UserError(
            f"The fact is longer than the limit of {MAX_PROMPT_CHARACTERS:,} characters."
        )
    return fact


def read_facts(
    sources: Sequence[str | Path], template: str = "", summary: CorpusSummary | None = None
) -> list[Relation]:
    """Facts by relation, in the order written. `template` replaces the files' own."""
    summary = summary or CorpusSummary()
    if template:
        _check_template(template)
    written: list[tuple[str, dict[str, str]]] = []
    shared: dict[str, str] = {}
    for source in find_sources(sources, summary):
        for where, fields in _records(source, summary):
            texts = {name: _text(fields.get(name), name, where, summary) for name in _NAMES}
            texts["relation"] = (
                texts["relation"] or PurePosixPath(source.name).name.partition(".")[0]
            )
            if fields.get("subject") is fields.get("answer") is None and texts["template"]:
                # LAMA and ParaRel keep a relation's templates in a file apart from its facts.
                name = texts["relation"].casefold()
                if not _SLOT.search(_before_answer(shared.get(name, ""))):
                    shared[name] = texts["template"]
            else:
                written.append((where, texts))
            if len(written) > MAX_FACTS:
                raise UserError(f"There are more than {MAX_FACTS:,} facts, the limit for one job.")
    relations: dict[str, Relation] = {}
    for where, texts in written:
        name = texts["relation"]
        try:
            fact = _fact(texts, template, shared.get(name.casefold(), ""))
        except UserError as error:
            raise UserError(f"{where}: {error}") from error
        relations.setdefault(name.casefold(), Relation(name, [])).facts.append(fact)
        summary.add_sentence("\t".join((fact.template, fact.subject, fact.answer)))
    if not relations:
        names = ", ".join(Path(source).name for source in sources[:5]) or "what was given"
        raise UserError(f"No facts were found in {names}.")
    return list(relations.values())


def _fact(texts: Mapping[str, str], asked: str, shared: str) -> Fact:
    """A prompt that is written out, as known-1000's are, outranks the template it was made from."""
    subject, prompt = texts["subject"], texts["prompt"]
    template = asked or texts["template"] or prompt or shared
    if not asked and prompt and not _SLOT.search(prompt):
        template, subject = _as_template(prompt, subject)
    return make_fact(subject, texts["answer"], template)


def _as_it_looks(text: str) -> str:
    """A no-break space or a decomposed accent would change the tokens without being seen."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").strip()


def _check_template(template: str) -> None:
    example = "such as “The capital of {} is”"
    if not template.strip():
        raise UserError(
            f"There is no template. Add a “template” column or field, {example}, or give one "
            "with the template option."
        )
    if not _SLOT.search(template):
        raise UserError(
            f"The template “{template:.200}” has no slot. "
            f"Put {{}} where the subject goes, {example}."
        )
    if not _SLOT.search(_before_answer(template)):
        raise UserError(
            f"The template “{template:.200}” has the answer before the subject, and the model "
            f"reads forwards. Give another with the template option (--template), {example}."
        )


def _before_answer(template: str) -> str:
    return _as_it_looks(_ANSWER_SLOT.split(template, 1)[0])


def _as_template(prompt: str, subject: str) -> tuple[str, str]:
    """The template that gives a written-out prompt, and the subject as the prompt spells it."""
    if not subject or len(prompt) > MAX_PROMPT_CHARACTERS:
        return prompt, subject
    name = re.escape(subject[:MAX_PROMPT_CHARACTERS])
    for pattern in (rf"(?<!\w){name}(?!\w)", rf"(?i)(?<!\w){name}(?!\w)", name):
        if found := re.search(pattern, prompt):
            return f"{prompt[: found.start()]}{{}}{prompt[found.end() :]}", found[0]
    raise UserError(
        f"The prompt “{prompt:.200}” has no slot, and does not hold its subject, “{subject:.200}”. "
        "Mend it, or give a template with the template option (--template)."
    )


def _records(source: Source, summary: CorpusSummary) -> Iterator[_Record]:
    try:
        kind, read = ("JSON", _json) if is_json(source) else ("a table", _table)
        yield from read(source, summary)
        summary.files += 1
        summary.formats[kind] += 1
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
    if not fields["subject"] and (rewrite := written.get("requestedrewrite")):
        yield from _walk(rewrite, inherited, where)
    elif lists and not fields["subject"]:
        fields["relation"] = written.get("name", fields["relation"])
        yield from _walk(lists[0], fields, where)
    else:
        yield where, fields


def _text(value: Any, field: str, where: str, summary: CorpusSummary) -> str:
    """Names that were escaped twice, such as `Bras\\\\u00edlia`, are read as they were meant."""
    if field == "template" and isinstance(value, list):
        value = value[0]
    if field == "answer" and isinstance(value, dict):
        value = value.get("str", value)
    if isinstance(value, dict | list | bool):
        raise UserError(f"{where}: the {field} must be text.")
    text = "" if value is None else str(value)
    text = _ESCAPES.sub(lambda match: json.loads(f'"{match[0]}"'), text)
    text = _ENTITY.sub(lambda match: html.unescape(match[0]), text)
    return _as_it_looks(clean(text, where, summary))
