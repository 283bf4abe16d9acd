"""Which keys and features have a page on Neuronpedia. Nothing here contacts it."""

import json
from functools import cache

from annotate.paths import FIXTURES
from mining.provenance import Provenance, UsedDictionary

_SITE = "https://www.neuronpedia.org"
_MODELS = {"gpt2": "gpt2-small", "openai-community/gpt2": "gpt2-small"}
"""The models whose own neurons it shows, by their Hugging Face ids."""


def neuronpedia_page(stated: Provenance, layer: int, index: int | None) -> str:
    """The address of a run's key or feature there, or "" if none is known.

    Only a Hugging Face id says whose weights these are: a folder may hold anything.
    """
    if stated.dictionaries:
        source = next((_source(one) for one in stated.dictionaries if one.layer == layer), "")
    else:
        source = f"{model}/{layer}" if (model := _MODELS.get(stated.model.lower())) else ""
    return f"{_SITE}/{source}/{index}" if source and index is not None else ""


def _source(used: UsedDictionary) -> str:
    """Its name is that of its file of weights, and the list names that file or its folder."""
    known, name = _dictionaries(), used.name.lower()
    folder = name.rpartition("/")[0]
    return (known.get(name) or known.get(folder, "")) if used.revision else ""


@cache
def _dictionaries() -> dict[str, str]:
    listed = json.loads((FIXTURES / "neuronpedia.json").read_bytes())["dictionaries"]
    return {
        f"{repository}/{path}".lower(): source
        for repository, paths in listed.items()
        for path, source in paths.items()
    }
