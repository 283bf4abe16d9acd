"""Loading a model and its tokenizer. A process holds one model at a time."""

import gc
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from typing import Any

import torch
from torch import nn
from transformers import (
    MODEL_FOR_CAUSAL_LM_MAPPING,
    MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING,
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    AutoTokenizer,
    PreTrainedConfig,
)
from transformers.activations import FastGELUActivation, NewGELUActivation
from transformers.utils import logging as transformers_logging

from mining.errors import PassingError, UserError
from mining.models.blocks import Block
from mining.models.dictionaries.features import load_features
from mining.models.discovery import find_blocks
from mining.models.encoding import Encoded, encode_all
from mining.models.hub import fetch_tokenizer, tokenizer_is_cached
from mining.models.memory import main_memory
from mining.models.preflight import ModelInfo, check_model, local_folder
from mining.models.spec import ModelSpec
from mining.models.units import Keys, Units

logger = logging.getLogger(__name__)


@dataclass(eq=False)
class LoadedTokenizer:
    spec: ModelSpec
    """With its revision pinned."""
    tokenizer: Any
    start_id: int | None
    """The tokenizer's BOS, else its EOS, else None."""
    context: int
    """The most tokens that are run at once, the start token included."""

    @property
    def start(self) -> list[int]:
        """What goes before a sentence's ids."""
        return [] if self.start_id is None else [self.start_id]

    @property
    def longest_prefix(self) -> int:
        return self.context - len(self.start)

    def encode(self, text: str) -> Encoded:
        """Tokenise text as it stands. Text that spells a special token is ordinary text."""
        return self.encode_all([text])[0]

    def encode_all(self, texts: list[str]) -> list[Encoded]:
        return encode_all(self.tokenizer.backend_tokenizer, texts)


@dataclass(eq=False)
class LoadedModel(LoadedTokenizer):
    model: Any
    """The causal language model, in evaluation mode, with eager attention and no gradients."""
    base: Any
    """Its decoder, without the vocabulary projection."""
    blocks: list[Block]
    """By layer. One that has no feed-forward block has no keys."""
    units: dict[int, Units]
    """What is mined, by layer. A layer may have none."""
    packs: bool | None = field(default=None, init=False)
    """Whether the packed forward pass has been proved on this model. None until it is tried."""
    batch_limit: int | None = field(default=None, init=False)
    """The most tokens a batch may hold, once a larger one has run out of memory."""

    @property
    def device(self) -> torch.device:
        """Where token ids go."""
        return torch.device(self.base.get_input_embeddings().weight.device)

    @property
    def dtype(self) -> torch.dtype:
        dtype: torch.dtype = getattr(torch, self.spec.dtype)
        return dtype


_held: list[LoadedModel] = []
_too_large: set[ModelSpec] = set()
"""What has failed to fit since a model was last loaded, so that no shard tries it again."""


def load_model(spec: ModelSpec) -> LoadedModel:
    """Load a model and prove its blocks, or return the one in memory if it is the same."""
    if _held and _held[0].spec == spec:
        return _held[0]
    info = check_model(spec)
    weights = replace(info.spec, dictionaries=())
    if not (_held and replace(_held[0].spec, dictionaries=()) == weights):
        unload_model()
        _held.append(_load(replace(info, spec=weights)))
        _too_large.clear()
    if _held[0].spec != info.spec:
        # Other dictionaries are let go of first, and the weights are kept.
        _held[0] = model = replace(_held[0], spec=weights, units=_keys(_held[0].blocks))
        if features := load_features(info.spec, model.base, model.blocks):
            _held[0] = replace(model, spec=info.spec, units=dict(features))
    return _held[0]


def load_in_float32(spec: ModelSpec) -> LoadedModel | None:
    """The float32 twin of a model that runs in low precision, or None if it does not fit."""
    twin = replace(spec, dtype="float32")
    if _held and _held[0].spec == twin:
        return _held[0]
    if twin in _too_large:
        return None
    # Short of main memory a process is killed instead of told, so it must be judged beforehand.
    if resolve_device(spec.device).type == "cpu" and 4 * _parameters(spec) > 0.8 * main_memory():
        return None
    try:
        return load_model(twin)
    except ModelTooLarge:
        _too_large.add(twin)
        return None


def _parameters(spec: ModelSpec) -> int:
    """Counted with no weights read."""
    with _explained(spec, "weights"), torch.device("meta"):
        auto, config = _text_model(AutoConfig.from_pretrained(spec.name, **_source(spec)))
        empty = auto.from_config(config)
    return int(empty.num_parameters())


def unload_model() -> None:
    if _held:
        _held.clear()
        gc.collect()
        torch.cuda.empty_cache()


def load_tokenizer(spec: ModelSpec) -> LoadedTokenizer:
    """The tokenizer alone, for planning without the weights."""
    return _tokenizer(check_model(replace(spec, dictionaries=())))


def resolve_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if not unusable_gpu() and torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(name)
        torch.empty(1, device=device)
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).splitlines()[0][:200]
        raise UserError(f"The device “{name}” cannot be used here: {reason}") from error
    return device


@cache
def unusable_gpu() -> str:
    """Why the GPU that this machine has is left idle, or nothing. It is also logged, once."""
    # The count comes from the driver itself, and so holds even where CUDA cannot start.
    if torch.cuda.is_available() or not torch.cuda.device_count():
        return ""
    try:
        torch.cuda.init()
    except RuntimeError as error:
        reason = str(error).partition(". ")[0].splitlines()[0][:200]
        warning = (
            f"The GPU cannot be used, so models run on the CPU, far more slowly. {reason}. "
            f"Install a driver for CUDA {torch.version.cuda}, or a build of PyTorch for this one."
        )
        logger.warning("%s", warning)
        return warning
    return ""


def is_out_of_memory(error: BaseException) -> bool:
    """Only CUDA has an error class for this; the CPU and other devices say it in words."""
    words = ("out of memory", "can't allocate memory", "not enough memory")
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or (
        isinstance(error, RuntimeError) and any(word in str(error) for word in words)
    )


class ModelTooLarge(UserError):
    """The weights do not fit on the device."""


@lru_cache(maxsize=2)
def _tokenizer(info: ModelInfo) -> LoadedTokenizer:
    spec = info.spec
    # Otherwise transformers lists the repository, with no time-out, and fails behind a firewall.
    on_hub = not local_folder(spec.name)
    cached = on_hub and tokenizer_is_cached(spec.name, spec.revision)
    if on_hub and not cached:
        fetch_tokenizer(spec.name, spec.revision or "main")
    with _explained(spec, "tokenizer"):
        tokenizer = AutoTokenizer.from_pretrained(
            spec.name, local_files_only=cached, **_source(spec)
        )
    if not hasattr(tokenizer, "backend_tokenizer"):
        raise UserError(
            f"The tokenizer of “{spec.name}” gives no character offsets, which prefixes are cut "
            "by. It needs a tokenizer.json."
        )
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise UserError(f"“{spec.name}” has no tokenizer files. Save its tokenizer beside it.")
    start = tokenizer.bos_token_id if tokenizer.bos_token_id is not None else tokenizer.eos_token_id
    return LoadedTokenizer(spec, tokenizer, start, info.context)


def _load(info: ModelInfo) -> LoadedModel:
    spec = info.spec
    device = resolve_device(spec.device)
    words = _tokenizer(info)
    with _explained(spec, "weights"):
        auto, config = _text_model(AutoConfig.from_pretrained(spec.name, **_source(spec)))
        model, report = auto.from_pretrained(
            spec.name,
            config=config,
            dtype=getattr(torch, spec.dtype),
            attn_implementation="eager",
            use_safetensors=None if spec.allow_pickle else True,
            # With a map of one device, each weight goes straight there, and none waits on the host.
            device_map=spec.device_map or (None if device.type == "cpu" else device),
            # Or transformers downloads compiled kernels, which take the place of hooked modules.
            use_kernels=False,
            output_loading_info=True,
            **_source(spec),
        )
    if missing := sorted(report["missing_keys"]):
        raise UserError(
            f"“{spec.name}” is not a whole causal language model: its weights lack {missing[0]}."
        )
    # A device map parks what finds no room, and leaves placeholders whose values cannot be read.
    if any(parameter.is_meta for parameter in model.parameters()):
        raise ModelTooLarge(
            f"“{spec.name}” does not fit on the devices of its device map in {spec.dtype}. "
            "Try bfloat16, or more GPUs."
        )
    model.eval().requires_grad_(False)
    _fuse_gelu(model)
    base = _decoder(model)
    blocks = _proved_blocks(base, info)
    return LoadedModel(
        spec, words.tokenizer, words.start_id, words.context, model, base, blocks, _keys(blocks)
    )


def _text_model(config: PreTrainedConfig) -> tuple[Any, PreTrainedConfig]:
    """The auto class that loads a checkpoint with this config, and the config to give it."""
    if quantisation := getattr(config, "quantization_config", None):
        # Preflight lets only MXFP4 through, whose numbers bfloat16 holds exactly.
        quantisation["dequantize"] = True
    if config.model_type == "gemma3n":
        # Its vision tower cannot be built without timm.
        return AutoModelForCausalLM, config.get_text_config()
    if type(config) in MODEL_FOR_CAUSAL_LM_MAPPING:
        return AutoModelForCausalLM, config
    if type(config) in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
        return AutoModelForImageTextToText, config
    raise ValueError(f"transformers has no causal language model of the type {config.model_type}.")


def _decoder(model: Any) -> nn.Module:
    """Without the vocabulary projection, or any tower for images or sound."""
    base = model.base_model
    if type(base).__name__.endswith("DecoderWrapper"):
        base = base.decoder
    decoder: nn.Module = getattr(base, "language_model", getattr(base, "text_model", base))
    return decoder


def _proved_blocks(base: nn.Module, info: ModelInfo) -> list[Block]:
    try:
        return find_blocks(base, info.spec.name)
    # An architecture that needs more than token ids fails in its own code, in any way.
    except Exception as error:
        if isinstance(error, UserError) or is_out_of_memory(error):
            raise
        raise UserError(
            f"“{info.spec.name}” cannot be mined: its architecture ({info.model_type}) failed to "
            f"run on token ids alone, a layer at a time: {_first_line(error)}"
        ) from error


def _first_line(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0][:300]


def _keys(blocks: list[Block]) -> dict[int, Units]:
    return {layer: Keys(block) for layer, block in enumerate(blocks) if block.keys}


def _source(spec: ModelSpec) -> dict[str, Any]:
    revision = None if local_folder(spec.name) else spec.revision
    return {"revision": revision, "trust_remote_code": False}


def _fuse_gelu(model: nn.Module) -> None:
    """The same function in one kernel, where transformers spells it out in eight."""
    for module in list(model.modules()):
        for name, child in module.named_children():
            if type(child) in (NewGELUActivation, FastGELUActivation):
                setattr(module, name, nn.GELU(approximate="tanh"))


@contextmanager
def _explained(spec: ModelSpec, part: str) -> Iterator[None]:
    verbosity = transformers_logging.get_verbosity()
    transformers_logging.set_verbosity_error()
    transformers_logging.disable_progress_bar()
    try:
        yield
    # Damaged files surface as any of a dozen error classes, from several libraries.
    except Exception as error:
        if is_out_of_memory(error):
            raise ModelTooLarge(
                f"“{spec.name}” does not fit in memory in {spec.dtype}. "
                "Try bfloat16, or a device map over several GPUs."
            ) from error
        failure = f"The {part} of “{spec.name}” could not be loaded: {_first_line(error)}"
        if local_folder(spec.name):
            raise UserError(failure) from error
        # transformers reports a failed download as a file that the repository lacks, with no cause.
        raise PassingError(f"{failure} Check that the Hugging Face Hub can be reached.") from error
    finally:
        transformers_logging.set_verbosity(verbosity)
