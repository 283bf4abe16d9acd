"""Text that every database takes. PostgreSQL refuses NUL, and none takes half a surrogate pair."""

from typing import Any


def storable(value: Any) -> Any:
    """`value`, with such characters dropped or replaced in every string inside it."""
    if isinstance(value, dict):
        return {storable(name): storable(item) for name, item in value.items()}
    if isinstance(value, list):
        return [storable(item) for item in value]
    if isinstance(value, str):
        return value.replace("\0", "").encode(errors="replace").decode()
    return value
