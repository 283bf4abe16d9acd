"""The formats of sparse dictionaries, told apart by the name of the file of weights."""

import re
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any

from mining.errors import UserError
from mining.models.dictionaries import saelens
from mining.models.dictionaries.description import (
    Activation,
    Beside,
    Dictionary,
    Settings,
    folders_of,
    hook_point,
    in_layer,
)

Describe = Callable[[PurePosixPath, Beside], Dictionary]
SETTINGS_FILES = ("cfg.json", "config.json", "config.yaml")

_BIASES = {"encoder_bias": "b_enc", "decoder_bias": "b_dec"}
_SCOPE_1_SITES = {
    "res": ("hook_resid_post", "hook_resid_post"),
    "mlp": ("hook_mlp_out", "hook_mlp_out"),
    "att": ("attn.hook_z", "attn.hook_z"),
    "transcoders": ("ln2.hook_normalized", "hook_mlp_out"),
}
_SCOPE_2_SITES = {
    "resid_post": ("output", "output"),
    "mlp_out": ("post_feedforward_layernorm.output", "post_feedforward_layernorm.output"),
    "attn_out": ("self_attn.o_proj.input", "self_attn.o_proj.input"),
    "transcoder": ("pre_feedforward_layernorm.output", "post_feedforward_layernorm.output"),
}


def _sparsify(weights: PurePosixPath, beside: Beside) -> Dictionary:
    settings, folders = Settings.read("cfg.json", beside), folders_of(weights)
    # One of several seeds lies in a folder of its own, inside the hookpoint's.
    seeded = bool(re.fullmatch(r"seed[0-9]+", folders[0]))
    if not (place := in_layer(folders[seeded])):
        raise UserError(
            f"sparsify records what a dictionary reads only in its folder's name, and "
            f"“{folders[seeded]}” is not a place in a layer, such as layers.3.mlp."
        )
    skips, is_old = settings.take("skip_connection", False), "transcode" not in settings.left
    transcodes = settings.take("transcode", False)
    if is_old:  # Only the trainer's settings said it then, and transcoders subtracted the bias too.
        trainer = Settings.read("../" * (1 + seeded) + "config.json", beside, required=False)
        transcodes = skips or trainer.take("transcode", False)
    settings.take("signed", False, [False])
    width = settings.count("d_in", 0)
    activations: tuple[Activation, ...] = ("topk", "groupmax")
    described = Dictionary(
        "sparsify",
        place[0],
        folders[seeded],
        f"{place[1]}:{'input' if transcodes else 'output'}",
        f"{place[1]}:output",
        settings.take("activation", activations[0], activations),
        {"encoder": "encoder.weight", "encoder_bias": "encoder.bias", "decoder": "W_dec"}
        | {"decoder_bias": "b_dec", "skip": "W_skip"},
        optional=() if skips else ("skip",),
        k=settings.count("k", 32),
        subtracts_bias=is_old or not transcodes,
        width=width,
        features=settings.take("num_latents", 0) or width * settings.take("expansion_factor", 32),
    )
    settings.finish("dtype expansion_factor multi_topk normalize_decoder")
    return described


def _gemma_scope(weights: PurePosixPath, beside: Beside) -> Dictionary:
    folders = folders_of(weights)
    # The repository holds the layer's folder, except in the Hugging Face cache.
    near = next((at + 2 for at, name in enumerate(folders) if _layer_in([name]) is not None), 0)
    telling = folders[:near] + [name for name in folders[near:] if "scope" in name.lower()]
    named = ({*re.split(r"[-_]", name.lower())} & {*_SCOPE_1_SITES} for name in telling)
    kinds = next(filter(None, named), set[str]())
    if len(kinds) != 1 or (layer := _layer_in(folders)) is None:
        raise UserError(
            "Gemma Scope records what a dictionary reads only in its folders' names. Keep those "
            "of the repository and the layer, as in gemma-scope-2b-pt-res/layer_12."
        )
    reads, writes = _SCOPE_1_SITES[kinds.pop()]
    tensors = {"encoder": "W_encᵀ", "decoder": "W_dec", "threshold": "threshold", **_BIASES}
    tensors["ones"] = "scaling_factor"
    site = f"blocks.{layer}.{reads}"
    return Dictionary("Gemma Scope", layer, site, reads, writes, "jumprelu", tensors, ("ones",))


def _gemma_scope_2(weights: PurePosixPath, beside: Beside) -> Dictionary:
    settings, folders = Settings.read("config.json", beside, required=False), folders_of(weights)
    kinds = (name.removesuffix("_all") for name in folders)
    kind, layer = next((kind for kind in kinds if kind in _SCOPE_2_SITES), ""), _layer_in(folders)
    site = f"model.layers.{layer}.{_SCOPE_2_SITES[kind][0]}" if kind and layer is not None else ""
    site = settings.take("hf_hook_point_in", site)
    if not site:
        raise UserError(
            "no config.json gives its “hf_hook_point_in”, and its folders are not named as in "
            "resid_post/layer_12_width_16k_l0_medium."
        )
    out = site.replace("pre_feedforward", "post_feedforward")
    layer, reads = hook_point("hf_hook_point_in", site)
    out_layer, writes = hook_point("hf_hook_point_out", settings.take("hf_hook_point_out", out))
    if out_layer != layer:
        raise UserError("its “hf_hook_point_out” is in another layer than what it reads.")
    settings.take("architecture", "jump_relu", ["jump_relu"])
    settings.take("type", "sae", ["sae", "transcoder"])
    described = Dictionary(
        "Gemma Scope 2",
        layer,
        site,
        reads,
        writes,
        "jumprelu",
        {"encoder": "w_encᵀ", "decoder": "w_dec", "threshold": "threshold", **_BIASES}
        | {"skip": "affine_skip_connectionᵀ"},
        optional=() if settings.take("affine_connection", False) else ("skip",),
        features=settings.take("width", 0),
    )
    settings.finish("l0 model_name")
    return described


def _layer_in(names: list[str]) -> int | None:
    matches = (re.match(r"layer_([0-9]{1,4})(?![0-9])", name) for name in names)
    return next((int(match[1]) for match in matches if match), None)


def _circuit_tracer(weights: PurePosixPath, beside: Beside) -> Dictionary:
    settings, layer = Settings("config.yaml", _yaml(beside)), int(weights.stem.partition("_")[2])
    settings.take("model_kind", "", ["transcoder_set"])
    reads = settings.take("feature_input_hook", "")
    writes = settings.take("feature_output_hook", "hook_mlp_out")
    if not reads:
        raise UserError("its config.yaml gives no “feature_input_hook”.")
    named = settings.take("activation", "jump_relu", ["jump_relu", "jumprelu", "relu", "topk"])
    # A file's place in this list is its layer, whatever its name says.
    for at, listed in enumerate(settings.take("transcoders", list[Any]())):
        if str(listed).partition("?")[0].rpartition("/")[2] == weights.name and at != layer:
            raise UserError(f"its config.yaml lists it under “transcoders” as layer {at}'s.")
    described = Dictionary(
        "circuit-tracer",
        layer,
        f"blocks.{layer}.{reads}",
        reads,
        writes,
        "signed topk" if named == "topk" else "relu" if named == "relu" else "jumprelu",
        {"encoder": "W_enc", "decoder": "W_dec", "skip": "W_skip", **_BIASES}
        | {"threshold": "activation_function.threshold"},
        optional=("skip", "threshold"),
        k=settings.count("k", 0) if named == "topk" else 0,
    )
    settings.finish("model_name repo_id revision scan scan_name subfolder")
    return described


def _yaml(beside: Beside) -> Any:
    import yaml

    if (content := beside("config.yaml")) is None:
        raise UserError("its config.yaml is missing.")
    try:
        # An alias can stand for a structure of any size.
        if any(isinstance(event, yaml.AliasEvent) for event in yaml.parse(content)):
            raise UserError("its config.yaml uses an alias, which no setting needs.")
        return yaml.safe_load(content)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise UserError("its config.yaml is not valid YAML.") from error


_FORMATS: dict[str, Describe] = {
    r"sae\.safetensors": _sparsify,
    r"sae_weights\.safetensors": saelens.describe,
    r"params\.npz": _gemma_scope,
    r"params\.safetensors": _gemma_scope_2,
    r"layer_[0-9]{1,4}\.safetensors": _circuit_tracer,
}
WEIGHTS_FILES = (
    "sae.safetensors (sparsify), sae_weights.safetensors (SAELens), params.npz or "
    "params.safetensors (Gemma Scope), or layer_N.safetensors (circuit-tracer)"
)


def format_of(file_name: str) -> Describe | None:
    return next((how for name, how in _FORMATS.items() if re.fullmatch(name, file_name)), None)
