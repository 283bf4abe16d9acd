"""Form and API fields for an options dataclass, so that a setting is declared only once."""

from collections.abc import Iterator, Mapping
from dataclasses import fields
from types import ModuleType
from typing import Any

from django import forms
from rest_framework import serializers

_CLASSES = {str: "CharField", int: "IntegerField", float: "FloatField", bool: "BooleanField"}
_LABELS = {
    "top": "Triggers per key",
    "keys": "Exact keys",
    "max_sentences": "Sentence limit",
    "plain": "Plain text only",
}
_LONGEST_TEXT = 100_000
_LARGEST_NUMBER = 2**53


def label_of(name: str) -> str:
    return _LABELS.get(name, name.replace("_", " ").capitalize())


def form_fields(options: type[Any]) -> dict[str, forms.Field]:
    """A field that is left empty cleans to None or "": `filled_in` leaves those out."""
    return {
        name: make(**rules, initial=default, required=False)
        for name, default, make, rules in _described(options, forms)
    }


def serializer_fields(options: type[Any]) -> dict[str, Any]:
    return {
        name: make(**rules, required=False, **({"allow_blank": True} if default == "" else {}))
        for name, default, make, rules in _described(options, serializers)
    }


def filled_in(options: type[Any], data: Mapping[str, Any]) -> dict[str, Any]:
    names = [item.name for item in fields(options)]
    return {name: data[name] for name in names if data.get(name) not in (None, "")}


def _described(
    options: type[Any], library: ModuleType
) -> Iterator[tuple[str, Any, Any, dict[str, Any]]]:
    for item in fields(options):
        about, kind = item.metadata, type(item.default)
        make = getattr(library, "ChoiceField" if about["choices"] else _CLASSES[kind])
        rules = {"label": label_of(item.name), "help_text": about["help"]}
        if about["choices"]:
            rules["choices"] = [(choice, choice) for choice in about["choices"]]
        elif kind is str:
            rules["max_length"] = _LONGEST_TEXT
        elif kind is not bool:
            high = _LARGEST_NUMBER if about["high"] is None else about["high"]
            rules |= {"min_value": about["low"], "max_value": high}
        yield item.name, item.default, make, rules
