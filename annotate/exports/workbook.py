"""Tables as an Excel workbook, a sheet each. Text is never a formula, a number or a link."""

import json
import tempfile
from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import chain, count, islice
from typing import IO, Any

from annotate.exports.tables import Columns
from mining.errors import UserError

# Excel's own limits.
MAX_ROWS = 1_048_576
MAX_CHARACTERS = 32_767

Sheet = tuple[str, Columns, Iterable[tuple[Any, ...]]]


def write_workbook(sheets: Iterable[Sheet], out: IO[bytes]) -> None:
    """A table with too many rows goes on in sheets named “labels 2” and so on."""
    from xlsxwriter import Workbook

    with tempfile.TemporaryDirectory() as scratch:
        options = {"constant_memory": True, "tmpdir": scratch, "nan_inf_to_errors": True}
        options |= {"use_zip64": True, "default_date_format": "yyyy-mm-dd hh:mm:ss"}
        with Workbook(out, options) as book:
            # With no clock in it, the same study gives the same bytes.
            book.set_properties({"created": datetime(2000, 1, 1, tzinfo=UTC)})
            for name, columns, rows in sheets:
                _write_table(book, name, list(columns), iter(rows))


def _write_table(book: Any, name: str, columns: list[str], rows: Any) -> None:
    bold = book.add_format({"bold": True})
    held: list[tuple[Any, ...]] = []
    for part in count(1):
        sheet = book.add_worksheet(name if part == 1 else f"{name} {part}")
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, len(columns) - 1, 18)
        sheet.write_row(0, 0, columns, bold)
        for number, row in enumerate(islice(chain(held, rows), MAX_ROWS - 1), 1):
            for place, value in enumerate(row):
                if value is not None and _write_cell(sheet, number, place, value):
                    raise UserError(
                        f"Row {number:,} of the table “{name}” has a {columns[place]} of more than "
                        f"{MAX_CHARACTERS:,} characters, which Excel cannot hold. Export it as "
                        "CSV, JSON Lines or Parquet."
                    )
        if not (held := list(islice(rows, 1))):
            return


def _write_cell(sheet: Any, row: int, column: int, value: Any) -> Any:
    """XlsxWriter's answer, which is 0 unless the value was cut."""
    if isinstance(value, list | tuple):
        value = json.dumps(value, ensure_ascii=False)
    if isinstance(value, datetime):
        return sheet.write_datetime(row, column, value.astimezone(UTC).replace(tzinfo=None))
    if not isinstance(value, str):
        return sheet.write(row, column, value)
    # XlsxWriter takes a string of this shape for its own XML, and would not escape it.
    if value.startswith("<r>") and value.endswith("</r>"):
        return sheet.write_rich_string(row, column, "<", "r", value[2:])
    return sheet.write_string(row, column, value)
