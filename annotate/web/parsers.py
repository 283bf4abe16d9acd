"""Reading the body of an API request."""

from collections.abc import Mapping
from io import BytesIO
from typing import IO, Any

from rest_framework import parsers

from mining.json_depth import check_depth


class JSONParser(parsers.JSONParser):
    """DRF's own, with the limit on depth. Django has already limited the body's size."""

    def parse(
        self,
        stream: IO[Any],
        media_type: str | None = None,
        parser_context: Mapping[str, Any] | None = None,
    ) -> Any:
        body = stream.read()
        encoding = parsers.get_encoding(parser_context or {})
        check_depth(body.decode(encoding, errors="replace"), "The request")
        return super().parse(BytesIO(body), media_type, parser_context)
