"""Who labelled the keys and what they were given, from what each answer recorded."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from annotate.reports.labels import Labels
from annotate.reports.methods import asking, controls
from annotate.reports.methods.wording import counted, listed, span, were
from annotate.reports.overview import Overview
from annotate.reports.selection import Selection, Source
from annotate.scheme import KINDS, MIN_PREFIXES
from annotate.studies.models import Annotation
from annotate.studies.models.answer import SHOWN

_SHOWN_NAMES = {
    "shown_coefficients": "per-token coefficients",
    "shown_next_tokens": "the next token",
}


def sentences(used: Labels, selection: Selection, result: Overview) -> Iterator[str]:
    labels, unit, role = _behind(used, selection), used.data.unit, selection.role
    if not labels.of_real_keys:
        yield f"No {role}’s answer enters these figures."
        return
    answers = labels.answers[labels.labelled].tolist()
    shared = sum(count > 1 for count in answers)
    overlap = f", with two or more on {shared:,}" if 0 < shared < len(answers) else ""
    yield (
        f"In all, {counted(len(labels.raters), role)} labelled {counted(len(answers), unit)} "
        f"({span(answers)} a {unit}{overlap})."
    )
    written = (
        f", and wrote any number of patterns, each {' or '.join(KINDS)} and covering at least "
        f"{MIN_PREFIXES} prefixes"
    )
    yield (
        f"They {'were sent' if selection.model_labelled else 'saw'} each {unit}’s prefixes in "
        "shuffled order, without its layer or anyone else’s answer"
        f"{written if used.data.study.asks_patterns else ''}."
    )
    if used.data.study.example and selection.model_labelled:
        yield from _claude(labels.raters)
    yield from asking.sentences(labels)
    made = Annotation.objects.filter(assignment__task__study=used.data.study).order_by("id")
    fields = ("assignment__member__pseudonym", "assignment__task__practice", "guideline__version")
    every = list(made.values_list("id", *fields, "aids", *SHOWN, named=True))
    counting = {label.annotation for label in labels.of_real_keys}
    rows = [row for row in every if row.id in counting]
    yield from _shown(rows)
    yield from _practice(every, labels.raters)
    yield _guideline(Counter(row.guideline__version for row in rows))
    if aided := sum(bool(row.aids) for row in rows):
        total = counted(len(rows), "answer")
        yield f"Selection aids, such as search, were used in {aided:,} of {total}."
    yield from controls.sentences(used, result)


def _claude(raters: list[str]) -> Iterator[str]:
    """No rating job recorded the example's raters. Any that are added later are called model-N."""
    if shipped := [name for name in raters if name.startswith("claude-")]:
        yield (
            f"The answers of {listed(shipped)} are by Claude, Anthropic’s model, which read all of "
            "a rater’s tasks as text in one conversation, and a separate one for each rater."
        )


def _behind(used: Labels, selection: Selection) -> Labels:
    """The raters' own answers to the keys in the figures, which an adjudication is made from."""
    if selection.source in (Source.PEOPLE, Source.MODELS):
        return used
    return Labels(used.data, [label for label in used.data.people if used.answers[label.key]])


def _shown(rows: list[Any]) -> Iterator[str]:
    total = counted(len(rows), "answer")
    for field, name in _SHOWN_NAMES.items():
        found = Counter(getattr(row, field) for row in rows)
        if found[True] == len(rows):
            yield f"They were shown {name}."
        elif found[True]:
            about = "at least " if found[None] else ""
            yield f"They were shown {name} for {about}{found[True]:,} of {total}."
    if unknown := sum(any(getattr(row, field) is None for field in SHOWN) for row in rows):
        yield f"What came with the prefixes was not recorded for {unknown:,} of {total}."


def _practice(rows: list[Any], raters: list[str]) -> Iterator[str]:
    """Practice that was turned on later, after someone had begun, prepared none of their work."""
    first = {row.assignment__member__pseudonym: row for row in reversed(rows)}
    if count := sum(first[rater].assignment__task__practice is not None for rater in raters):
        who = "They" if count == len(raters) else f"Of the {len(raters):,}, {count:,}"
        yield f"{who} did practice with feedback first."


def _guideline(versions: Counter[int]) -> str:
    if len(versions) == 1:
        [version] = versions
        return f"The answers were made under a written guideline (version {version})."
    (first, count), *later = sorted(versions.items())
    parts = [f"{counted(count, 'answer')} {were(count)} made under version {first}"]
    parts += [f"{count:,} under version {version}" for version, count in later]
    return f"The written guideline changed midway ({len(versions)} versions): {listed(parts)}."
