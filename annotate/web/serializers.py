"""Reading an API request through a serializer."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from rest_framework.exceptions import ValidationError
from rest_framework.request import Request
from rest_framework.serializers import BaseSerializer, ListField, Serializer

from annotate.web.forms import offered
from annotate.web.options import set_aside
from mining.storable import storable


class BoundedList(ListField):
    """It checks `max_length` first. DRF's own list reads every item before it counts them."""

    def run_child_validation(self, data: Any) -> Any:
        if self.max_length is not None and len(data) > self.max_length:
            self.fail("max_length", max_length=self.max_length)
        return super().run_child_validation(data)


def validated(
    serializer: type[BaseSerializer[Any]], request: Request, **options: Any
) -> dict[str, Any]:
    """The request's checked body or, for a GET, its query. Anything else is answered with 400."""
    data = request.query_params if request.method in ("GET", "HEAD") else request.data
    reader = serializer(data=data, context={"request": request}, **options)
    if data is not request.query_params:
        _set_aside_unknown(request, reader, data)
    if not reader.is_valid():
        raise ValidationError(faults_of(reader))
    return dict(reader.validated_data)


def faults_of(reader: Any) -> dict[str, Any]:
    """Its errors by field. A wrong choice is told the right ones, which DRF leaves out."""
    faults = dict(reader.errors)
    for name, found in faults.items():
        if isinstance(found, list) and getattr(found[0], "code", "") == "invalid_choice":
            faults[name] = [found[0] + offered(reader.fields[name])]
    return faults


def first_fault(faults: Any, items: Mapping[str, str]) -> str:
    """One sentence from a serializer's nested errors. `items` names the members of its lists."""
    path: list[str] = []
    while not isinstance(faults, str):
        entries = faults.items() if isinstance(faults, Mapping) else enumerate(faults)
        place, faults = next(entry for entry in entries if entry[1])
        if isinstance(place, str):
            path += [] if place == "non_field_errors" else [place[:60]]
        elif path and not isinstance(faults, str):
            path[-1] = f"{items.get(path[-1], path[-1])} {place + 1}"
    return storable(f"{', '.join(path)}: {faults}" if path else faults)  # type: ignore[no-any-return]


def _set_aside_unknown(request: Request, field: Any, data: Any) -> None:
    for given, known in _objects(field, data):
        set_aside(request._request, given, known)


def unknown_field(reader: Any, data: Any) -> str | None:
    """The first name, at any depth of `data`, that the serializer has no field for."""
    names = (name for given, known in _objects(reader, data) for name in given if name not in known)
    return next(names, None)


def _objects(field: Any, data: Any) -> Iterator[tuple[Collection[str], Collection[str]]]:
    """The names given and the names known, for each object in `data`."""
    if isinstance(field, Serializer) and isinstance(data, Mapping):
        yield data.keys(), field.fields.keys()
        for name, inner in field.fields.items():
            yield from _objects(inner, data.get(name))
    elif isinstance(getattr(field, "child", None), Serializer) and isinstance(data, list):
        for item in data[: field.max_length]:
            yield from _objects(field.child, item)
