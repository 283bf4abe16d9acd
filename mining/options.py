"""Declaring a job's settings once, for the command line, the forms and the API alike."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import field, fields
from typing import Any, TypeVar

from mining.errors import UserError

T = TypeVar("T")


def option(
    default: T,
    help: str,
    *,
    choices: Sequence[str] | None = None,
    low: float | None = None,
    high: float | None = None,
) -> T:
    """A dataclass field. Its default's type (str, int, float or bool) is the option's type."""
    return field(
        default=default, metadata={"help": help, "choices": choices, "low": low, "high": high}
    )


def parse_options(cls: type[T], given: Mapping[str, Any]) -> T:
    """Build an options dataclass, refusing unknown names and values out of range."""
    known = {item.name: item for item in fields(cls)}  # type: ignore[arg-type]
    refuse_unknown(given, known)
    for name, value in given.items():
        _check(name, value, type(known[name].default), known[name].metadata)
    return cls(**given)


def refuse_unknown(given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            raise UserError(f"There is no option “{name}”. The options are: {', '.join(known)}.")


def _check(name: str, value: Any, kind: type, rules: Mapping[str, Any]) -> None:
    if type(value) is not kind and not (kind is float and type(value) is int):
        wanted = {str: "text", int: "a whole number", float: "a number", bool: "true or false"}
        raise UserError(f"“{name}” must be {wanted[kind]}, not {value!r}.")
    if rules["choices"] and value not in rules["choices"]:
        raise UserError(f"“{name}” must be one of {', '.join(rules['choices'])}, not “{value}”.")
    if rules["low"] is not None and not value >= rules["low"]:
        raise UserError(f"“{name}” must be at least {rules['low']}, not {value}.")
    if rules["high"] is not None and not value <= rules["high"]:
        raise UserError(f"“{name}” must be at most {rules['high']}, not {value}.")
