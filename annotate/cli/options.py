"""Flags that several commands share, made from the options classes that the pages use too."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import Field, fields
from pathlib import Path
from typing import Any, TypeVar

import click

from mining.models.spec import DTYPES, DictionarySpec, ModelSpec

F = TypeVar("F", bound=Callable[..., Any])


def flags_of(cls: type[Any], *, without: Collection[str] = ()) -> Callable[[F], F]:
    """A flag for each field of an options class: `keys_per_layer` gives --keys-per-layer."""
    return _all([_flag(field) for field in fields(cls) if field.name not in without])


def values_of(cls: type[Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """The class's share of a command's arguments."""
    return {field.name: given[field.name] for field in fields(cls) if field.name in given}


def model_of(given: Mapping[str, Any]) -> ModelSpec:
    """The model that `model_flags` named."""
    return ModelSpec(given["model"], **values_of(ModelSpec, given))


def _flag(field: Field[Any]) -> Callable[[F], F]:
    name, rules = "--" + field.name.replace("_", "-"), field.metadata
    kind: Any = type(field.default)
    if kind is bool:
        name = f"{name}/--no-{name[2:]}"
    elif rules["choices"]:
        kind = click.Choice(rules["choices"])
    elif rules["low"] is not None or rules["high"] is not None:
        kind = (click.IntRange if kind is int else click.FloatRange)(rules["low"], rules["high"])
    return click.option(
        name, type=kind, default=field.default, show_default=field.default != "", help=rules["help"]
    )


def _all(flags: list[Callable[[Any], Any]]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for flag in reversed(flags):
            function = flag(function)
        return function

    return decorate


def model_flags(function: F) -> F:
    flags = [
        click.option("--model", required=True, help="A Hugging Face id or a folder."),
        click.option("--revision", help="A commit, tag or branch of the model's repository."),
        click.option("--dtype", type=click.Choice(DTYPES), default="float32", show_default=True),
        loading_flags,
    ]
    decorate: Callable[[F], F] = _all(flags)
    return decorate(function)


def loading_flags(function: F) -> F:
    flags = [
        click.option("--device", default="auto", help="cpu, cuda, cuda:1… Default: CUDA if any."),
        click.option("--device-map", help="Spread a large model over GPUs, e.g. “auto”."),
        click.option("--allow-pickle", is_flag=True, help="Load pickled weights that you trust."),
        dictionary_flag,
    ]
    decorate: Callable[[F], F] = _all(flags)
    return decorate(function)


def dictionary_flag(function: F) -> F:
    return click.option(
        "--dictionary",
        "dictionaries",
        multiple=True,
        metavar="PATH_OR_ID",
        callback=lambda _context, _flag, names: tuple(map(DictionarySpec, names)),
        help="Sparse dictionaries, at most one a layer, whose features stand in for keys: a "
        "folder, or owner/repository[/folder][@revision]. May be repeated.",
    )(function)


def out_flag(function: F) -> F:
    kind = click.Path(dir_okay=False, path_type=Path)
    return click.option("--out", required=True, type=kind, help="The file to write.")(function)


def paths_flag(name: str, help: str, *, required: bool = True) -> Callable[[F], F]:
    """A flag that takes one or more paths, on a command whose class is `TakesPaths`."""
    return click.option(name, multiple=True, required=required, metavar="PATH…", help=help)


def corpus_flag(function: F) -> F:
    help = "Files, folders, hf:<data set>[:<configuration>[:<split>]] or wikitext-103."
    return paths_flag("--corpus", help)(function)


class TakesPaths(click.Command):
    """Lets `--corpus a.txt b.txt` stand for `--corpus a.txt --corpus b.txt`, as a glob needs."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        several = {
            name
            for p in self.params
            if isinstance(p, click.Option) and p.multiple
            for name in p.opts
        }
        spelt: list[str] = []
        flag = ""
        for arg in args:
            if arg.startswith("-"):
                flag = arg.partition("=")[0]
            elif flag in several and spelt[-1] != flag:
                spelt.append(flag)
            spelt.append(arg)
        return super().parse_args(ctx, spelt)
