"""Text that every database takes. PostgreSQL refuses NUL, and none takes half a surrogate pair."""

import json
import re
from typing import Any

from mining.errors import UserError

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


class Unstorable(UserError, ValueError):
    """A `ValueError` too, so that a validator reports it with the field that holds it."""


def checked_text(text: str) -> str:
    """For what a person gave, which must not be changed in silence."""
    if _UNSTORABLE.search(text):
        raise Unstorable("The text holds a NUL or half a character. Remove it.")
    return text


def checked_json(value: Any) -> str:
    """`value` as JSON, if every string in it passes. NaN raises a plain `ValueError`."""
    text = json.dumps(value, ensure_ascii=False, allow_nan=False)
    # JSON spells a NUL out. Escaped backslashes go first, since “u0000” may follow one.
    checked_text(text.replace("\\\\", "").replace("\\u0000", "\0"))
    return text


def storable(value: Any) -> Any:
    """`value`, with such characters dropped or replaced in every string inside it."""
    if isinstance(value, dict):
        return {storable(name): storable(item) for name, item in value.items()}
    if isinstance(value, list):
        return [storable(item) for item in value]
    if isinstance(value, str):
        return value.replace("\0", "").encode(errors="replace").decode()
    return value
