"""JSON as a table of ratings: flat records, and Prodigy's and Label Studio's exports."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from annotate.stats.tables.columns import MAX_RATINGS, Grid
from mining.corpus.tables import Row
from mining.errors import UserError

_Record = dict[str, Any]


def json_grid(name: str, values: Iterable[tuple[int, Any]], asked_label: str) -> Grid:
    """A column for each field, under its dotted name."""
    records = [
        (line, _flat(rating))
        for line, value in values
        for record in _records(value, f"{name}, line {line}")
        for rating in _label_studio(record)
    ]
    warnings: list[str] = []
    if not asked_label and records and all("_task_hash" in record for _, record in records):
        records = _prodigy(name, records, warnings)
    header = list(dict.fromkeys(field for _, record in records for field in record))
    if len(header) * len(records) > 10 * MAX_RATINGS:
        raise UserError(f"{name} has {len(header):,} fields, too many for a table of its length.")
    rows = [
        Row(line, [record.get(field, "") for field in header], len(header))
        for line, record in records
    ]
    return Grid(name, header, rows if header else [], warnings)


def _records(value: Any, where: str) -> list[_Record]:
    records = value if isinstance(value, list) else [value]
    if not all(isinstance(record, dict) for record in records):
        raise UserError(f"{where}: JSON must hold objects, each a rating or an item.")
    return records


def _flat(record: _Record, prefix: str = "") -> dict[str, str]:
    fields: dict[str, str] = {}
    for key, value in record.items():
        name = prefix + _text(key)
        if isinstance(value, dict) and set(value) != {"choices"}:
            fields |= _flat(value, f"{name}.")
        else:
            fields[name] = _text(value)
    return fields


def _text(value: Any) -> str:
    if value is not None and not isinstance(value, str):
        value = json.dumps(value, ensure_ascii=False)
    # JSON may spell half a surrogate pair, which nothing could print.
    return (value or "").encode(errors="replace").decode().strip()


def _objects(value: Any) -> list[_Record]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _label_studio(task: _Record) -> Iterator[_Record]:
    """A record for each of a task's annotations, with a field a question. Others pass through."""
    if "annotations" not in task or "data" not in task:
        yield task
        return
    for annotation in _objects(task["annotations"]):
        if annotation.get("was_cancelled"):
            continue
        who = annotation.get("completed_by")
        rating = {
            "id": task.get("id"),
            "annotator": who.get("id") if isinstance(who, dict) else who,
        }
        for result in _objects(annotation.get("result")):
            value, kind = result.get("value"), str(result.get("type"))
            # A span's labels are of a part of the text, which has no item of its own.
            if isinstance(value, dict) and set(value) == {kind} and kind != "textarea":
                rating[str(result.get("from_name"))] = value[kind]
        yield rating


def _prodigy(
    name: str, records: list[tuple[int, dict[str, str]]], warnings: list[str]
) -> list[tuple[int, dict[str, str]]]:
    """Its “label” is the question. The rating is the options chosen, or else the answer."""
    choices = any("accept" in record for _, record in records)
    answers = {record.get("answer") for _, record in records} - {"ignore"}
    if not choices and answers == {"accept"} and any("spans" in record for _, record in records):
        raise UserError(
            f"{name} holds Prodigy's spans, and agreement here is on whole items. To compare one "
            "field as it stands, name it with --label."
        )
    unrated = ("ignore", "reject") if choices else ("ignore",)
    kept = [(line, record) for line, record in records if record.get("answer") not in unrated]
    if left := len(records) - len(kept):
        warnings.append(f"An answer of {' or '.join(unrated)} was read as no rating ({left:,}).")
    rating = "accept" if choices else "answer"
    who = "_annotator_id" if "_annotator_id" in records[0][1] else "_session_id"
    return [
        (line, {field: record.get(field, "") for field in ("_task_hash", who, rating)})
        for line, record in kept
    ]
