import io
import json

import openpyxl
import pytest
from openpyxl.utils.escape import unescape

from annotate.exports import workbook
from annotate.exports.tables import TABLES
from mining.errors import UserError
from tests.annotate.exports.conftest import rows_of


def sheets(texts):
    out = io.BytesIO()
    workbook.write_workbook([("t", {"text": "text"}, [(text,) for text in texts])], out)
    return openpyxl.load_workbook(out)


def test_every_table_is_a_sheet_with_its_rows(study, keylore, tmp_path):
    assert keylore("export", study.pk, "--out", tmp_path / "a.xlsx").exit_code == 0
    book = openpyxl.load_workbook(tmp_path / "a.xlsx")
    assert (book.sheetnames, book.properties.created.year) == (list(TABLES), 2000)
    for name, table in TABLES.items():
        header, *rows = book[name].values
        assert header == tuple(table.columns)
        for cells, exact in zip(rows, rows_of(study, name), strict=True):
            for cell, (column, value) in zip(cells, exact.items(), strict=True):
                if value is None:
                    assert cell is None
                elif table.columns[column] == "time":
                    assert cell.isoformat()[:15] == value[:15]
                elif isinstance(value, list):
                    assert json.loads(cell) == value
                elif isinstance(value, str):
                    assert unescape(cell) == value
                else:
                    assert cell == pytest.approx(value, rel=1e-14)


def test_text_stays_text():
    texts = ["=1+1", "{=A1}", "007", "1e5", "TRUE", "https://example.org", " a\n\tb ", "\x07🙂"]
    texts += ["<r><t>&</t></r>", "<r></r>"]
    cells = [row[0] for row in sheets(texts)["t"].iter_rows(min_row=2)]
    assert [(unescape(c.value), c.data_type, c.hyperlink) for c in cells] == [
        (text, "s", None) for text in texts
    ]


def test_excels_limits_lose_nothing(monkeypatch):
    monkeypatch.setattr(workbook, "MAX_ROWS", 3)
    assert {sheet.title: [row[0] for row in sheet.values] for sheet in sheets("abcd")} == {
        "t": ["text", "a", "b"],
        "t 2": ["text", "c", "d"],
    }
    with pytest.raises(UserError, match="Row 2 of the table “t” has a text of more than 32,767"):
        sheets(["a", "b" * 40_000])
