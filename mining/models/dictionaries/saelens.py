"""SAELens's `cfg.json`, flat as before version 6 or with `metadata`, and its weights' names."""

import math
import re
from pathlib import PurePosixPath
from typing import Any

from mining.errors import UserError
from mining.models.dictionaries.description import (
    Activation,
    Beside,
    Dictionary,
    Settings,
    folders_of,
    hook_point,
    in_layer,
)

_ARCHITECTURES: dict[str, Activation] = {
    "standard": "relu",
    "jumprelu": "jumprelu",
    "topk": "topk",
    "gated": "gated",
    "transcoder": "relu",
    "skip_transcoder": "relu",
    "jumprelu_transcoder": "jumprelu",
    "jumprelu_skip_transcoder": "jumprelu",
}
_LOADING = "model_from_pretrained_kwargs"
_AVERAGE = "expected_average_only_in"
_NORMALISATIONS = ("none", "constant_norm_rescale", "layer_norm", _AVERAGE)

# What SAELens 6.57's pretrained_saes.yaml adds to these repositories' own files. A folder may be
# named after the repository or after its release.
_CENTRED = {
    *("gpt2-small-saes-reformatted", "gpt2-small-res-jb"),
    *("gpt2-small-feature-splitting-experiment-layer-8", "gpt2-small-res-jb-feature-splitting"),
    *("gpt2-small-mlp-out-saes", "gpt2-small-mlp-tm"),
}
_RESCALED = {"mistral-7b-residual-stream-saes", "mistral-7b-res-wg"}
_FACTORS = {
    "sae_group_gpt2_blocks.0.hook_mlp_out_24576:v1": 1.049317316132615,
    "sae_group_gpt2_blocks.1.hook_mlp_out_24576:v0": 2.3693984005104283,
    "sae_group_gpt2_blocks.2.hook_mlp_out_24576:v0": 1.6411934982190302,
    "sae_group_gpt2_blocks.3.hook_mlp_out_24576:v0": 1.8958522157897557,
    "sae_group_gpt2_blocks.4.hook_mlp_out_24576:v0": 1.81673478700627,
    "sae_group_gpt2_blocks.5.hook_mlp_out_24576:v0": 1.550234472245924,
    "sae_group_gpt2_blocks.6.hook_mlp_out_24576:v0": 1.3237742807210804,
    "sae_group_gpt2_blocks.7.hook_mlp_out_24576:v0": 1.1042905114723296,
    "sae_group_gpt2_blocks.8.hook_mlp_out_24576:v1": 0.9123762783479742,
    "sae_group_gpt2_blocks.9.hook_mlp_out_24576:v0": 0.6955335635232373,
    "sae_group_gpt2_blocks.10.hook_mlp_out_24576:v0": 0.3619728926727644,
    "sae_group_gpt2_blocks.11.hook_mlp_out_24576:v2": 0.2851548652550073,
    "gemma_2b_blocks.12.hook_resid_post_16384": 0.21381938399317255,
}

_HARMLESS = """
    act_store_device adam_beta1 adam_beta2 autocast autocast_lm aux_loss_coefficient
    b_dec_init_method cached_activations_path checkpoint_path compile_llm compile_sae context_size
    d_out dataset_path dataset_trust_remote_code dead_feature_estimation_method
    dead_feature_threshold dead_feature_window decoder_heuristic_init decoder_heuristic_init_norm
    decoder_init_norm decoder_orthogonal_init device disable_concat_sequences dtype
    eval_batch_size_prompts eval_every_n_wandb_logs exclude_special_tokens expansion_factor
    feature_reinit_scale feature_sampling_method feature_sampling_window finetuning_method
    finetuning_tokens from_pretrained_path hook_eval hook_layer hook_layer_out hook_point_eval
    hook_point_layer init_encoder_as_decoder_transpose is_dataset_tokenized jumprelu_bandwidth
    jumprelu_init_threshold l1_coefficient l1_warm_up_steps llm_compilation_mode
    log_activations_store_to_wandb log_optimizer_state_to_wandb log_to_wandb lp_norm lr
    lr_decay_steps lr_end lr_scheduler_name lr_warm_up_steps model_class_name model_kwargs
    model_name mse_loss_normalization n_batches_in_buffer n_checkpoints n_eval_batches n_eval_seqs
    n_restart_cycles neuronpedia_id noise_scale normalize_sae_decoder resample_batches resume
    run_name sae_compilation_mode sae_lens_training_version
    scale_sparsity_penalty_by_decoder_norm seed seqpos_slice sequence_separator_token
    store_batch_size_prompts streaming tokens_per_buffer total_training_tokens train_batch_size
    train_batch_size_tokens training_tokens use_cached_activations use_ghost_grads
    use_sparse_activations verbose wandb_entity wandb_id wandb_log_frequency wandb_project
    store_batch_size jumprelu_sparsity_loss_mode jumprelu_ste_to_input jumprelu_tanh_scale k_aux
    l0_coefficient l0_warm_up_steps num_dead_features pre_act_loss_coefficient target_l0
    training_architecture training_architecture_details matryoshka_widths topk_threshold_lr
    use_matryoshka_aux_loss n_batches_for_norm_estimate log_weights_to_wandb tokenized
"""
_HARMLESS_LOADING = """
    attn_implementation cache_dir center_unembed default_padding_side device device_map dtype
    fold_value_biases local_files_only low_cpu_mem_usage move_to_device n_ctx n_devices
    refactor_factored_attn_matrices torch_dtype trust_remote_code
"""


def describe(weights: PurePosixPath, beside: Beside) -> Dictionary:
    settings, folders = Settings.read("cfg.json", beside), folders_of(weights)
    settings.left |= settings.take("metadata", dict[str, Any]())
    is_old = not re.match(r"[6-9]\.|[0-9]{2}", settings.take("sae_lens_version", ""))
    architecture, k = _architecture(settings)
    activation, transcodes = _ARCHITECTURES[architecture], "transcoder" in architecture
    site, layer, reads = _place(settings, "hook_name", settings.take("hook_point", ""))
    out_layer, writes = layer, reads
    if transcodes:
        _, out_layer, writes = _place(settings, "hook_name_out", "")
    else:
        settings.take("hook_name_out", site, [site])
        settings.take("hf_hook_name_out", site, [site])
    if out_layer != layer:
        raise UserError("its “hook_name_out” is in another layer than its “hook_name”.")
    for name in ("hook_head_index", "hook_point_head_index", "hook_head_index_out"):
        settings.take(name, None)
    settings.take("reshape_activations", "none", ["none"])
    settings.take("finetuning_scaling_factor", False, [False])
    normalisation, input_scale = _normalisation(settings, folders)
    loading = Settings(settings.file, settings.take(_LOADING, dict[str, Any]()))
    centred, notes = _centring(loading, folders, is_old)
    # Folding moves a norm's gain into the next weights, and changes no other site.
    loading.take("fold_ln", False, [False] if reads == "mlp.hook_in" else ())
    loading.finish(_HARMLESS_LOADING)
    if not settings.take("prepend_bos", True):
        notes.append("was trained with no start token, and Keylore runs every text after one")

    tensors = {"encoder": "W_encᵀ", "encoder_bias": "b_enc", "ones": "scaling_factor"}
    tensors |= {"decoder": "W_dec", "decoder_bias": "b_dec"}
    if activation == "gated":
        tensors |= {"encoder_bias": "b_gate", "log_gain": "r_mag", "gain_bias": "b_mag"}
    if activation == "jumprelu":
        tensors["threshold"] = "threshold"
    if "skip" in architecture:
        tensors["skip"] = "W_skip"
    described = Dictionary(
        "SAELens",
        layer,
        site,
        reads,
        writes,
        activation,
        tensors,
        optional=("ones",),
        k=k,
        subtracts_bias=settings.take("apply_b_dec_to_input", True) and not transcodes,
        normalisation=normalisation,
        input_scale=input_scale,
        centred=centred,
        rescales=settings.take("rescale_acts_by_decoder_norm", False) and activation == "topk",
        width=settings.take("d_in", 0),
        features=settings.take("d_sae", 0),
        notes=tuple(notes),
    )
    settings.finish(_HARMLESS)
    return described


def _architecture(settings: Settings) -> tuple[str, int]:
    architecture = settings.take("architecture", "standard", _ARCHITECTURES)
    functions = ("relu", "topk")
    function = settings.take("activation_fn", "relu", functions)
    function = settings.take("activation_fn_str", function, functions)
    given = Settings(settings.file, settings.take("activation_fn_kwargs", dict[str, Any]()))
    k = given.take("k", 0)
    given.take("signed", False, [False])
    given.finish()
    return (
        ("topk", settings.count("k", k))
        if "topk" in (architecture, function)
        else (architecture, 0)
    )


def _place(settings: Settings, setting: str, default: str) -> tuple[str, int, str]:
    """A hook is TransformerLens's, or else the output of a Hugging Face module."""
    hook, own = settings.take(setting, default), settings.take(f"hf_{setting}", "")
    # SAELens labels Gemma Scope 2's transcoders with a hook before the norm that they follow.
    if own.endswith((".input", ".output")):
        return own, *hook_point(f"hf_{setting}", own)
    hook = own or hook
    if not (found := in_layer(hook)):
        raise UserError(f"its “{setting}”, “{hook:.100}”, is not a place in a layer.")
    layer, inside = found
    return hook, layer, inside if "hook_" in inside else f"{inside}:output"


def _normalisation(settings: Settings, folders: list[str]) -> tuple[str, float]:
    if isinstance(given := settings.left.get("normalize_activations"), bool):
        settings.left["normalize_activations"] = _AVERAGE if given else "none"
    normalisation = settings.take("normalize_activations", "none", _NORMALISATIONS)
    factor = settings.take("norm_scaling_factor", _FACTORS.get(folders[0], 0.0))
    if _is_among(_RESCALED, folders):
        return "constant_norm_rescale", 1.0
    if normalisation != _AVERAGE:
        return normalisation, 1.0
    if not 0 < factor < math.inf:
        raise UserError(
            f"its “normalize_activations” is {_AVERAGE}, which needs a number that its files lack. "
            "Add “norm_scaling_factor” to its cfg.json, from SAELens's pretrained_saes.yaml."
        )
    return "none", factor


def _centring(loading: Settings, folders: list[str], is_old: bool) -> tuple[bool, list[str]]:
    is_stated = "center_writing_weights" in loading.left
    centred = loading.take("center_writing_weights", False) or _is_among(_CENTRED, folders)
    if centred or is_stated or not is_old:
        return centred, []
    return False, [
        "does not say whether TransformerLens centred its inputs, as it did in models with layer "
        "norms until September 2024. They were not centred here: set “center_writing_weights” "
        f"under “{_LOADING}” to choose"
    ]


def _is_among(releases: set[str], folders: list[str]) -> bool:
    """A download may put the owner first, as in `jbloom_GPT2-Small-SAEs-Reformatted`."""
    return any(folder.lower().endswith(tuple(releases)) for folder in folders)
