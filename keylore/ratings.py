"""`keylore.agreement`."""

import os
import sys
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from annotate.stats.tables.columns import Asked
from annotate.stats.tables.measuring import Level, TableAgreement, measure
from keylore.runs import StrPath, new_folder
from mining.errors import UserError
from mining.options import refuse_unknown

if TYPE_CHECKING:
    import pandas


def agreement(
    table: "StrPath | pandas.DataFrame",
    *,
    level: Level | None = None,
    categories: Sequence[Any] | int = (),
    **columns: Any,
) -> TableAgreement:
    """Agreement in a file or a data frame of ratings, as `keylore agreement` measures it.

    `columns` are the command's `layout`, `item`, `annotator`, `label`, `sets` and `encoding`.
    `categories` is every possible label, in order for an ordinal scale, or their number.
    """
    if isinstance(categories, str):
        raise UserError("Give the categories as a list, or their number.")
    number = categories if isinstance(categories, int) else None
    named = () if isinstance(categories, int) else tuple(map(str, categories))
    refuse_unknown(columns, [each.name for each in fields(Asked)])
    given: dict[str, Any] = {
        name: value if name == "sets" else _listed(value)
        for name, value in columns.items()
        if value is not None
    }
    asked = Asked(categories=named, **given)
    with new_folder() as folder:
        if isinstance(table, str | os.PathLike):
            path = Path(table).expanduser()
        else:
            # In a CSV file, a header of numbers or of words could pass for a row of ratings.
            path = Path(folder, "frame.jsonl")
            options: dict[str, Any] = {"double_precision": 15, "date_format": "iso"}
            _flat(table, asked.layout).to_json(path, orient="records", lines=True, **options)
        return measure(path, asked, level, number, lambda line: print(line, file=sys.stderr))


def _listed(value: Any) -> str:
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)


def _flat(frame: Any, layout: str) -> "pandas.DataFrame":
    """With one name a column, and its index as a column unless that only numbers the rows."""
    import pandas

    if not isinstance(frame, pandas.DataFrame):
        raise UserError(f"The table must be a path or a data frame, not {type(frame).__name__}.")
    names, rows = frame.columns, frame.index
    # `pivot` with no `values` puts that column's name above every annotator's.
    while names.nlevels > 1 and names.get_level_values(0).nunique() == 1:
        names = names.droplevel(0)  # type: ignore[arg-type]
    flat = frame.set_axis(list(map(_listed, names)), axis=1)
    if any(rows.names) or rows.dtype.kind not in "iu" or layout == "confusion":
        titles = [str(name or "") for name in rows.names]
        flat = flat.rename_axis(titles).reset_index(allow_duplicates=True)
    if len(twice := flat.columns[flat.columns.duplicated()]):
        raise UserError(f"Two of the data frame's columns or indexes are named “{twice[0]}”.")
    return flat
