"""Small JSON and JSON Lines files, such as facts and ratings, read whole."""

import json
import re
from collections.abc import Iterator
from typing import Any

from mining.corpus import limits
from mining.corpus.decoding import read_lines
from mining.corpus.sources import Source
from mining.corpus.summary import CorpusSummary
from mining.errors import UserError
from mining.json_depth import check_depth

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
JSON_OPENING = re.compile(r'(\[\s*)?\{\s*"')
_BETWEEN = re.compile(r"[\s,\ufeff]*")


def is_json(source: Source) -> bool:
    # Only ASCII marks matter here, so dropping NULs serves for UTF-16 too.
    opening = source.head(4096).replace(b"\0", b"").decode("ascii", "ignore").lstrip()
    return source.suffix in JSON_SUFFIXES or bool(JSON_OPENING.match(opening))


def json_values(
    source: Source, summary: CorpusSummary, encoding: str = ""
) -> Iterator[tuple[int, Any]]:
    """One value or many in a row, each with the line that it starts on."""
    lines, size = [], 0
    for piece in read_lines(source, summary, encoding):
        lines.append(piece)
        if (size := size + len(piece)) > limits.MAX_WHOLE_CHARACTERS:
            raise UserError(
                f"{source.name} is longer than the limit of {limits.MAX_WHOLE_CHARACTERS:,} "
                "characters for JSON. Save it as CSV."
            )
    text = "".join(lines)
    del lines
    check_depth(text, source.name)
    decoder, at, line = json.JSONDecoder(strict=False), 0, 1
    while (gap := _BETWEEN.match(text, at)) and gap.end() < len(text):
        line += gap[0].count("\n")
        try:
            value, at = decoder.raw_decode(text, gap.end())
        except ValueError as error:
            raise UserError(f"{source.name} is not valid JSON: {error}.") from error
        yield line, value
        line += text.count("\n", gap.end(), at)
