"""Deciding whether a model can be mined, before its weights are downloaded. Free of torch."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from mining.errors import UserError
from mining.json_depth import TooDeep, parse_json
from mining.models import hub
from mining.models.dictionaries.locating import pin_dictionaries
from mining.models.spec import DTYPES, ModelSpec

_SAFE_WEIGHTS = ("model.safetensors", "model.safetensors.index.json")
_PICKLED_WEIGHTS = ("pytorch_model.bin", "pytorch_model.bin.index.json")
_MASKED_TYPES = ("bert", "electra", "mpnet", "longformer", "big_bird", "funnel", "esm")
_FINGERPRINTED = (".json", ".safetensors", ".bin", ".txt", ".model")
_LONGEST_CONTEXT = 4096
_WINDOW = 1 << 16


@dataclass(frozen=True)
class ModelInfo:
    spec: ModelSpec
    """With its revision pinned."""
    model_type: str
    layers: int
    hidden_size: int
    context: int
    """The most tokens that are run at once, the start token included."""


def check_model(spec: ModelSpec) -> ModelInfo:
    """Pin the model's revision and its dictionaries, or refuse them with the reason."""
    spec = replace(spec, name=spec.name.strip())
    if not spec.name:
        raise UserError("Name a model: a Hugging Face id or a folder.")
    if spec.dtype not in DTYPES:
        raise UserError(f"The dtype must be one of {', '.join(DTYPES)}, not “{spec.dtype}”.")

    has: Callable[[str], bool]
    if folder := local_folder(spec.name):
        config_file, revision = folder / "config.json", _pin_folder(spec, folder)
        has = lambda name: (folder / name).is_file()  # noqa: E731
        spec = replace(spec, name=str(folder))
    else:
        config_file, revision = hub.fetch_config(spec.name, spec.revision)
        has = lambda name: hub.has_file(spec.name, revision, name)  # noqa: E731

    config = _read_config(spec.name, config_file)
    text = config.get("text_config") or config
    _check_architecture(spec.name, config)
    _check_weights(spec, has, config.get("transformers_weights"))
    layers = _first_number(text, "num_hidden_layers", "n_layer", "num_layers", "n_layers")
    hidden = _first_number(text, "hidden_size", "n_embd", "n_embed", "d_model")
    dictionaries = pin_dictionaries(spec.dictionaries, layers, hidden)
    pinned = replace(spec, revision=revision, dictionaries=dictionaries)
    return ModelInfo(pinned, config["model_type"], layers, hidden, context_of(text))


def local_folder(name: str) -> Path | None:
    """The folder that a model's name stands for, or None for a Hugging Face id."""
    try:
        path = Path(name).expanduser()
        if path.is_dir():
            return path.absolute()
        is_file = path.is_file()
    except (OSError, ValueError, RuntimeError):
        return None
    if is_file:
        raise UserError(f"“{name}” is a file. Name the folder that holds the model's config.json.")
    if path.is_absolute() or name.startswith((".", "~")):
        raise UserError(f"There is no model folder “{name}”.")
    return None


def context_of(config: dict[str, Any]) -> int:
    """How many positions the model is given."""
    names = ("max_position_embeddings", "n_positions", "max_seq_len", "seq_length", "n_ctx")
    context = _first_number(config, *names) or 2048
    rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
    if rope.get("rope_type", rope.get("type")) == "longrope":
        # Past this length every position is encoded anew, so a prefix would depend on its future.
        original = "original_max_position_embeddings"
        context = _first_number(config, original) or _first_number(rope, original) or context
    return min(context, _LONGEST_CONTEXT)


def _first_number(config: dict[str, Any], *names: str) -> int:
    return next((config[n] for n in names if isinstance(config.get(n), int) and config[n] > 0), 0)


def _pin_folder(spec: ModelSpec, folder: Path) -> str:
    if not (folder / "config.json").is_file():
        raise UserError(f"The folder “{spec.name}” has no config.json, so it is not a model.")
    files = [path for path in sorted(folder.iterdir()) if path.is_file()]
    revision = fingerprint(
        p for p in files if p.suffix in _FINGERPRINTED and _is_model_file(p.name)
    )
    if spec.revision not in (None, revision):
        raise UserError(
            f"The files in “{spec.name}” have changed since this run began. "
            "Put the same model back, or start a new run."
        )
    return revision


def fingerprint(files: Iterable[Path]) -> str:
    """A hash of a model's files. Large ones are sampled, so that queueing a run stays quick."""
    digest = hashlib.sha256()
    for path in files:
        size = path.stat().st_size
        digest.update(f"{path.name}:{size}".encode())
        with path.open("rb") as file:
            for start in range(0, size, max(_WINDOW, size // 512)):
                file.seek(start)
                digest.update(file.read(_WINDOW))
    return digest.hexdigest()[:40]


def _is_model_file(name: str) -> bool:
    starts = ("config", "model", "pytorch_model", "tokenizer", "vocab", "merges", "special_tokens")
    return name.startswith(starts)


def _read_config(name: str, path: Path) -> dict[str, Any]:
    try:
        config = parse_json(path.read_bytes(), f"The config.json of “{name}”")
    except TooDeep:
        raise
    except ValueError as error:
        raise UserError(f"The config.json of “{name}” is not valid JSON: {error}.") from error
    if not isinstance(config, dict) or not isinstance(config.get("model_type"), str):
        raise UserError(f"“{name}” is not a transformers model: its config names no model_type.")
    return config


def _check_architecture(name: str, config: dict[str, Any]) -> None:
    kind = config["model_type"]
    classes = " ".join(map(str, config.get("architectures") or []))
    if config.get("is_encoder_decoder"):
        raise UserError(
            f"“{name}” is an encoder-decoder model ({kind}). Its decoder's keys respond to the "
            "encoder's input as well as to a prefix, so only causal models can be mined."
        )
    masked = "MaskedLM" in classes or any(part in kind for part in _MASKED_TYPES)
    if masked and not (config.get("is_decoder") or "decoder" in kind):
        raise UserError(
            f"“{name}” is a masked language model ({kind}). Its keys see the tokens after a "
            "prefix too, so only causal models can be mined."
        )
    if config.get("auto_map") and not _built_in(kind):
        raise UserError(
            f"“{name}” needs remote code from its repository ({kind}), which Keylore never runs. "
            "Use a version of the model that transformers supports itself."
        )
    quantisation = config.get("quantization_config")
    # GPT-OSS is published in MXFP4 and nothing else, so that is its original.
    is_mxfp4 = isinstance(quantisation, dict) and quantisation.get("quant_method") == "mxfp4"
    if quantisation and not (kind == "gpt_oss" and is_mxfp4):
        raise UserError(
            f"“{name}” is quantised, so its values cannot be read from its weights. "
            "Use the original model, in bfloat16 if memory is short."
        )


def _built_in(model_type: str) -> bool:
    """Whether transformers has the architecture, found without importing it."""
    package = find_spec("transformers")
    roots = (package.submodule_search_locations if package else None) or []
    wanted = model_type.replace("-", "_").removesuffix("_text")
    return any(item.name == wanted for root in roots for item in Path(root, "models").iterdir())


def _check_weights(spec: ModelSpec, has: Callable[[str], bool], named: Any) -> None:
    """A config can name a file of weights, which transformers then takes before any other."""
    names_pickle = isinstance(named, str) and named.endswith(".bin")
    if not names_pickle and any(map(has, _SAFE_WEIGHTS)):
        return
    if not names_pickle and not any(map(has, _PICKLED_WEIGHTS)):
        raise UserError(f"“{spec.name}” has no weights: model.safetensors is missing.")
    if not spec.allow_pickle:
        raise UserError(
            f"“{spec.name}” has only pickled weights, which can run code when they are loaded. "
            "If you trust their source, an admin can allow pickled weights (--allow-pickle)."
        )
