"""The tidy tables of a study. To add one, write its rows and list it in `TABLES`."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Any, Literal

from annotate.exports import estimates, model_tables, participants, question_tables
from annotate.exports.contents import Contents, Item, Response
from annotate.runs.experts import expert_label
from annotate.runs.models import Key
from annotate.stats.categories import categorise
from annotate.studies.answers import Status, study_responses
from annotate.studies.models import Adjudication, Annotation, Assignment, Task, Verification
from annotate.studies.models.answer import SHOWN
from annotate.studies.patterns import masks_of

Type = Literal["text", "int", "float", "bool", "time", "texts", "ints", "floats", "spans", "value"]
"""A `value` is a number in some rows and text in others."""
Columns = dict[str, Type]
Rows = Iterator[tuple[Any, ...]]


@dataclass(frozen=True)
class Table:
    row: str
    """What one row is."""
    columns: Columns
    batch_rows: Callable[[Contents, list[Item]], Rows]

    def rows(self, contents: Contents) -> Rows:
        for batch in contents.batches():
            yield from self.batch_rows(contents, batch)


class StudyTable(Table):
    """Its rows are about the study, and not about each key, so they come in one batch."""

    def rows(self, contents: Contents) -> Rows:
        return self.batch_rows(contents, contents.items)


class ResultTable(StudyTable):
    """Its few rows take a whole report to compute, so an export does that once."""

    def rows(self, contents: Contents) -> Rows:
        if self.row not in contents.results:
            contents.results[self.row] = list(super().rows(contents))
        return iter(contents.results[self.row])


_KEY: Columns = {"key": "text", "layer": "int", "index": "int", "decoy": "text", "source": "text"}
_ANSWER: Columns = _KEY | {
    "annotation": "text",
    "annotator": "text",
    "model_labelled": "bool",
    "status": "text",
    "in_figures": "bool",
}
_MEASURES: Columns = {
    "flags": "texts",
    "top_coefficient": "float",
    "active_share": "float",
    "last_token_share": "float",
}
_TRIGGER: Columns = {
    "prefix": "text",
    "coefficient": "float",
    "next_token": "text",
    "next_token_id": "int",
    "count": "int",
    "token_ids": "ints",
    "offsets": "spans",
    "coefficients": "floats",
    "partial": "bool",
    "mid_word": "bool",
    "sentence": "text",
    "sentence_index": "int",
    "document": "text",
    "document_index": "int",
    "scored_in": "text",
    "role": "text",
}
# A decoy of random prefixes borrows these from a real key, so that raters cannot tell it from one.
_BORROWED = {
    "flags",
    "top_coefficient",
    "active_share",
    "coefficient",
    "coefficients",
    "count",
    "scored_in",
}


def _key(item: Item) -> tuple[Any, ...]:
    return item.name, item.layer, item.key_index, item.decoy, item.source and item.source.name


def _answer(one: Response) -> tuple[Any, ...]:
    return *_key(one.item), one.name, one.annotator, one.model_labelled, one.status, one.in_figures


def _measured(item: Item, columns: Columns, values: Iterable[Any]) -> Iterable[Any]:
    if item.decoy != Key.Decoy.RANDOM_PREFIXES:
        return values
    return [None if n in _BORROWED else value for n, value in zip(columns, values, strict=True)]


def _task_ids(batch: list[Item]) -> list[int]:
    return [item.task_id for item in batch]


def _categories(response: Response) -> list[str]:
    return categorise(masks_of(response.patterns), response.item.size)


def _keys(contents: Contents, batch: list[Item]) -> Rows:
    tasks = Task.objects.filter(id__in=_task_ids(batch))
    fields = tasks.values_list(
        "id", "wanted", "hand_picked", *(f"key__{name}" for name in _MEASURES)
    )
    details = {row[0]: row[1:] for row in fields}
    for item in batch:
        run = item.source and item.source.run
        model = (run.model, run.revision or None) if run else (None, None)
        wanted, hand_picked, *measures = details[item.task_id]
        yield (
            *_key(item),
            run is None,
            *model,
            item.size,
            wanted,
            *_measured(item, _MEASURES, measures),
            item.excluded,
            hand_picked,
            run.unit_name if run and not item.decoy else None,
            run and (expert_label(run, item.layer or 0, item.key_index) or None),
        )


def _triggers(contents: Contents, batch: list[Item]) -> Rows:
    triggers = contents.triggers(batch, *_TRIGGER)
    for item in batch:
        for rank, trigger in enumerate(triggers[item.task_id]):
            yield *_key(item), rank, rank < item.size, *_measured(item, _TRIGGER, trigger)


def _annotations(contents: Contents, batch: list[Item]) -> Rows:
    tasks = _task_ids(batch)
    submitted = Annotation.objects.filter(assignment__task__in=tasks).values_list(
        "id", "note", "submitted_at", "guideline__version", "aids", "active_seconds", *SHOWN
    )
    adjudicated = Adjudication.objects.filter(task__in=tasks).values_list(
        "id", "note", "created_at"
    )
    submissions = {row[0]: row[1:] for row in submitted}
    finals = {row[0]: (*row[1:], *[None] * (3 + len(SHOWN))) for row in adjudicated}
    for response in contents.responses(batch):
        details = finals if response.final else submissions
        patterns = len(response.patterns) if contents.study.asks_patterns else None
        yield *_answer(response), patterns, *details[response.source_id]


def _patterns(contents: Contents, batch: list[Item]) -> Rows:
    for response in contents.responses(batch):
        for number, (description, kind, basis, ranks) in enumerate(response.patterns, 1):
            yield *_answer(response), number, description, kind, basis or None, len(ranks), ranks


def _labels(contents: Contents, batch: list[Item]) -> Rows:
    prefixes = contents.triggers(batch, "prefix")
    for response in contents.responses(batch) if contents.study.asks_patterns else ():
        start, texts = _answer(response), prefixes[response.item.task_id]
        for rank, category in enumerate(_categories(response)):
            covering = [p.description for p in response.patterns if rank in p.ranks]
            yield *start, rank, texts[rank][0], category, covering


def _ratings(contents: Contents, batch: list[Item]) -> Rows:
    for response in contents.responses(batch):
        if response.in_figures and contents.study.asks_patterns:
            for rank, category in enumerate(_categories(response)):
                yield f"{response.item.name}R{rank}", response.annotator, category


def _responses(contents: Contents, batch: list[Item]) -> Rows:
    if given := study_responses(contents.study, _task_ids(batch)):
        names = [question.name for question in contents.study.scheme.questions]
        for answer in contents.responses(batch):
            own = {} if answer.final else given[answer.source_id]
            yield from ((*_answer(answer), name, own[name]) for name in names if name in own)


def _skips(contents: Contents, batch: list[Item]) -> Rows:
    items = {item.task_id: item for item in batch}
    skipped = Assignment.objects.filter(task__in=items, state=Assignment.State.SKIPPED)
    for task, member, reason in skipped.order_by("id").values_list("task", "member", "skip_reason"):
        yield *_key(items[task]), contents.raters[member], reason


def _verifications(contents: Contents, batch: list[Item]) -> Rows:
    done = Verification.objects.filter(
        annotation__assignment__task__in=_task_ids(batch), submitted_at__isnull=False
    )
    if rounds := list(done.select_related("member__user").order_by("id")):
        answers = {r.source_id: r for r in contents.responses(batch) if not r.final}
        for one in rounds:
            answer = answers[one.annotation_id]
            by = contents.raters[one.member_id], one.member.user.is_model, one.unblinded
            excluded = one.member.excluded or answer.status == Status.EXCLUDED
            rows = zip(one.prefixes, one.truth, one.chosen or (), one.prefix_origins, strict=True)
            for *judged, origin in rows:
                yield *_key(answer.item), answer.name, *by, *judged, excluded, origin


def _exclusions(contents: Contents, items: list[Item]) -> Rows:
    keys = {item.task_id: item.name for item in items}
    for one in contents.study.exclusions.all():
        rater, key = contents.raters.get(one.member_id or 0), keys.get(one.task_id or 0)
        made = contents.users.get(one.by_id, "admin"), one.at, one.seen_results
        undone_by = one.undone_by_id and contents.users.get(one.undone_by_id, "admin")
        yield rater, key, one.reason, *made, undone_by, one.undone_at, one.undone_seen_results


def _keyed(rows: model_tables.RowsOf) -> Callable[[Contents, list[Item]], Rows]:
    return lambda contents, _: ((*_key(item), *rest) for item, rest in rows(contents))


def _source_last(table: Table) -> Table:
    """Programs that read columns by their place were written before there was a `source`."""
    if "source" not in table.columns:
        return table
    names = sorted(table.columns, key=lambda name: name == "source")
    in_order = itemgetter(*map(list(table.columns).index, names))
    return replace(
        table,
        columns={name: table.columns[name] for name in names},
        batch_rows=lambda contents, batch: map(in_order, table.batch_rows(contents, batch)),
    )


TABLES = {
    "labels": Table(
        "One prefix in one answer, with its category and the patterns that cover it",
        _ANSWER | {"rank": "int", "prefix": "text", "category": "text", "patterns": "texts"},
        _labels,
    ),
    "patterns": Table(
        "One pattern, with its description, its kind and the ranks that it covers",
        {
            **_ANSWER,
            "pattern": "int",
            "description": "text",
            "kind": "text",
            "basis": "text",
            "prefixes": "int",
            "ranks": "ints",
        },
        _patterns,
    ),
    "annotations": Table(
        "One answer. With 0 patterns, the answer was “no pattern”",
        {
            **_ANSWER,
            "patterns": "int",
            "note": "text",
            "submitted_at": "time",
            "guideline_version": "int",
            "aids": "texts",
            "active_seconds": "float",
            "shown_next_tokens": "bool",
            "shown_coefficients": "bool",
        },
        _annotations,
    ),
    "responses": Table(
        "One answer’s response to one of the study’s questions",
        _ANSWER | {"question": "text", "value": "value"},
        _responses,
    ),
    "keys": Table(
        "One key, decoy or practice key",
        {
            **_KEY,
            "practice": "bool",
            "model": "text",
            "revision": "text",
            "prefixes": "int",
            "answers_wanted": "int",
            **_MEASURES,
            "excluded": "bool",
            "hand_picked": "bool",
            "unit": "text",
            "expert": "text",
        },
        _keys,
    ),
    "triggers": Table(
        "One trigger of one key, shown or in reserve, with its tokens and its source",
        _KEY | {"rank": "int", "shown": "bool", **_TRIGGER},
        _triggers,
    ),
    "ratings": Table(
        "One rating behind the agreement figures",
        {"item": "text", "annotator": "text", "label": "text"},
        _ratings,
    ),
    "skips": Table(
        "One key that one rater skipped, with the reason",
        _KEY | {"annotator": "text", "reason": "text"},
        _skips,
    ),
    "verifications": Table(
        "One unseen prefix, as judged from one answer's descriptions",
        {
            **_KEY,
            "annotation": "text",
            "verifier": "text",
            "model_labelled": "bool",
            "unblinded": "bool",
            "prefix": "text",
            "is_trigger": "bool",
            "chosen": "bool",
            "excluded": "bool",
            "origin": "text",
        },
        _verifications,
    ),
    "exclusions": StudyTable(
        "One rater or key taken out of the figures: why, by whom, and whether it was undone",
        {
            "annotator": "text",
            "key": "text",
            "reason": "text",
            "by": "text",
            "at": "time",
            "seen_results": "bool",
            "undone_by": "text",
            "undone_at": "time",
            "undone_seen_results": "bool",
        },
        _exclusions,
    ),
    "participants": StudyTable(
        "One person who answered a link’s consent text: their scores and outcome, but no id",
        {
            "annotator": "text",
            "link": "text",
            "consented": "bool",
            "stage": "text",
            "screening_scores": "floats",
            "checks_passed": "int",
            "checks_failed": "int",
            "joined_at": "time",
            "minutes": "float",
        },
        participants.rows,
    ),
    "estimates": ResultTable(
        "One category’s share in one layer, or in all, by people alone or assisted by predictions",
        {
            "source": "text",
            "layer": "int",
            "estimator": "text",
            "assisted_by": "text",
            "predicted_keys": "int",
            "labelled_keys": "int",
            "category": "text",
            "share": "float",
            "low": "float",
            "high": "float",
        },
        estimates.rows,
    ),
    "questions": StudyTable(
        "One question in one wording: as it stands, or as it was until a correction",
        question_tables.WORDINGS,
        question_tables.wordings,
    ),
    "question_results": ResultTable(
        "One figure of the report on a question: a mean, a share, a difference, ρ or α",
        question_tables.RESULTS,
        question_tables.results,
    ),
    "model_answers": StudyTable(
        "One key that a built-in model rater answered, failed on or has yet to be asked about",
        {
            **_KEY,
            "annotator": "text",
            "model": "text",
            "model_labelled": "bool",
            "in_study": "bool",
            "state": "text",
            "error": "text",
            "patterns_json": "text",
            "categories": "texts",
            "responses_json": "text",
        },
        _keyed(model_tables.answers),
    ),
    "model_requests": StudyTable(
        "One request to a built-in model rater, with its settings, prompt and raw reply",
        {
            **_KEY,
            "annotator": "text",
            "model_labelled": "bool",
            "job": "int",
            "work": "text",
            "endpoint": "text",
            "model": "text",
            "settings_json": "text",
            "instructions": "text",
            "attempt": "int",
            "prompt": "text",
            "row_ranks": "ints",
            "reply": "text",
            "finish_reason": "text",
            "served_by": "text",
            "prompt_tokens": "int",
            "completion_tokens": "int",
            "error": "text",
            "at": "time",
        },
        _keyed(model_tables.requests),
    ),
}
TABLES = {name: _source_last(table) for name, table in TABLES.items()}
