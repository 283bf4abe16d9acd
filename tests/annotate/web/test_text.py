import csv
import io

import pytest

from annotate.web.filters import duration, markdown, percent
from annotate.web.spreadsheet import csv_chunks


def test_csv_keeps_text_as_text_and_numbers_as_numbers():
    row = ["=1+1", " @-@ x", "+1", "-a", "Seán 中文", 'a,"b"\nc', -1.5, None]
    written = b"".join(csv_chunks(list("abcdefgh"), [row] * 5000))
    assert written.startswith(b"\xef\xbb\xbf")
    _, *rows = csv.reader(io.StringIO(written.decode("utf-8-sig"), newline=""))
    expected = ["'=1+1", "' @-@ x", "'+1", "'-a", "Seán 中文", 'a,"b"\nc', "-1.5", ""]
    assert rows == [expected] * 5000


def test_markdown_lets_no_markup_through():
    html = markdown("**a** <script>x</script> [b](javascript:x) ![c](https://example.org/c.png)")
    assert "<strong>a</strong>" in html
    assert not any(part in html for part in ("<script", 'href="javascript', "<img"))


@pytest.mark.parametrize(
    ("seconds", "text"), [(None, "–"), (4.4, "4 s"), (200, "3 min"), (7190, "2 h 0 min")]
)
def test_duration(seconds, text):
    assert duration(seconds) == text


def test_percent():
    assert [percent(0.724), percent(0.0312, 1), percent(None)] == ["72%", "3.1%", "–"]
