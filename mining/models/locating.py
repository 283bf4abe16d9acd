"""Whether a model on this machine has the weights that a result was made with elsewhere."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from mining.errors import UserError
from mining.models.preflight import check_model, fingerprint, local_folder
from mining.models.spec import ModelSpec


class MadeWith(NamedTuple):
    """What a header says of its model. What it does not say is empty, or 0."""

    model: str
    revision: str
    weights_fingerprint: str
    layers: int = 0


def weights_fingerprint(spec: ModelSpec) -> str:
    """The same for a Hugging Face id and for any folder that holds its weights.

    It is empty for an id whose weights are not in this machine's cache.
    """
    folder = local_folder(spec.name) or _cached_folder(spec)
    if folder is None:
        return ""
    files = sorted(folder.glob("model*.safetensors")) or sorted(folder.glob("pytorch_model*.bin"))
    return fingerprint(files) if files else ""


def _cached_folder(spec: ModelSpec) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    config = try_to_load_from_cache(spec.name, "config.json", revision=spec.revision)
    return Path(config).parent if isinstance(config, str) else None


def has_weights(spec: ModelSpec, made: MadeWith) -> bool:
    """Whether a pinned model is known to be the one that a header describes."""
    # The Hugging Face cache names a model's folder by its commit.
    if made.revision and made.revision in (spec.revision, Path(spec.name).name):
        return True
    return bool(made.weights_fingerprint) and weights_fingerprint(spec) == made.weights_fingerprint


def locate_model(given: ModelSpec, made: MadeWith) -> tuple[ModelSpec, str]:
    """Pin `given`, or refuse it as another model. Also gives a warning if nothing could tell."""
    from_folder = made.model.startswith("/")
    by_commit = not (from_folder or local_folder(given.name.strip()))
    info = check_model(replace(given, revision=(made.revision or None) if by_commit else None))
    spec, was = info.spec, f"“{made.model}”"
    if made.layers and info.layers and made.layers != info.layers:
        raise UserError(f"“{spec.name}” has {info.layers} layers, and {was} has {made.layers}.")
    if has_weights(spec, made):
        return spec, ""
    if made.weights_fingerprint and not weights_fingerprint(spec):
        raise UserError(
            f"The weights of “{spec.name}” are not on this machine, so they cannot be compared "
            f"with those of {was}. Fetch them first, with “hf download {spec.name}”."
        )
    if made.weights_fingerprint or (from_folder and made.revision and local_folder(spec.name)):
        raise UserError(
            f"“{spec.name}” does not have the weights of {was} (revision {made.revision}). "
            "Keys mean nothing outside their own weights."
        )
    return spec, (
        f"The file has no fingerprint of its model's weights, so “{spec.name}” could not be "
        f"checked against {was}."
    )
