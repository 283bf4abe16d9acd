"""A tiny model of any architecture in transformers, made by shrinking its default config."""

import copy
import dataclasses
from pathlib import Path

from tests.support.tiny import tiny_tokenizer

_SIZES = {
    32: """hidden_size d_model n_embd emb_dim embed_dim embedding_size embedding_dim lru_width
        word_embed_proj_dim input_embedding_size output_embedding_size out_hidden_size
        attention_hidden_size text_hidden_size output_proj_dims ple_embed_dim mm_embed_dim
        projector_output_dim projector_input_dim projector_hidden_size vision_output_dim
        projection_dim projection_hidden_dim dim_model_base mamba_d_ssm hidden_size_global
        adapter_in_dim adapter_out_dim adapter_input_size downsample_hidden_size""",
    48: """intermediate_size ffn_dim decoder_ffn_dim encoder_ffn_dim n_inner ffn_hidden_size dff
        dim_ff d_inner feed_forward_size mlp_dim intermediate_size_mlp dense_intermediate_size
        prefix_dense_intermediate_size first_dense_intermediate_size mlp_only_intermediate_size""",
    16: """moe_intermediate_size expert_ffn_hidden_size q_lora_rank kv_lora_rank o_lora_rank
        index_head_dim indexer_head_dim router_hidden_size""",
    24: """shared_expert_intermediate_size shared_intermediate_size shared_experts_intermediate_size
        moe_shared_expert_intermediate_size""",
    8: """head_dim global_head_dim swa_head_dim v_head_dim qk_nope_head_dim qk_rope_head_dim d_head
        dim_head attention_head_dim kv_channels linear_key_head_dim linear_value_head_dim
        linear_head_dim mamba_d_state ssm_state_size state_size mamba_chunk_size chunk_size
        mamba_head_dim sliding_window sliding_window_size window_size attention_window_size
        laurel_rank hc_lowrank gated_norm_rank adapter_rank query_pre_attn_scalar""",
    4: """num_hidden_layers n_layer n_layers num_layers decoder_layers num_decoder_layers num_blocks
        num_attention_heads num_key_value_heads n_head n_heads num_heads attention_heads
        decoder_attention_heads encoder_attention_heads num_decoder_attention_heads
        swa_num_attention_heads swa_num_key_value_heads linear_num_key_heads linear_num_heads
        linear_num_value_heads mamba_n_heads mamba_num_heads index_n_heads index_num_heads
        indexer_n_heads num_experts num_local_experts n_routed_experts moe_num_experts
        rotary_dim""",
    2: "num_experts_per_tok moe_k moe_topk top_k_experts zero_expert_num",
    1: """n_group topk_group n_groups mamba_n_groups first_k_dense_replace depth encoder_layers
        conf_num_hidden_layers""",
    128: "max_position_embeddings n_positions max_seq_len n_ctx original_max_position_embeddings",
    384: """vocab_size vocab_size_per_layer_input unpadded_vocab_size decoder_vocab_size
        output_vocab_size ngram_vocab_size_base""",
    0: "bos_token_id eos_token_id pad_token_id",
    0.2: "initializer_range init_std",
}
_SMALL = {name: size for size, names in _SIZES.items() for name in names.split()}
_MOST_PARAMETERS = 60_000_000

_HYBRID = ["linear_attention", "full_attention"] * 2
_WINDOWS = ["sliding_attention", "full_attention"] * 2
_SECTIONS = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 1, 1]}
_ZAMBA = {"layers_block_type": ["linear_attention", "hybrid"] * 2, "attention_hidden_size": 64}
_ASSISTANT = {
    "model_type": "gemma4_text",
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "vocab_size": 384,
    "hidden_size_per_layer_input": 0,
    "vocab_size_per_layer_input": 0,
}
OWN = {
    "bamba": {"attn_layer_indices": [1, 3]},
    "blt": {"encoder_hash_byte_group_vocab": 64},
    "cohere_compass_text": {"rope_parameters": {"full_attention": _SECTIONS}},
    "dbrx": {
        "attn_config": {"kv_n_heads": 4, "rope_theta": 1e4, "clip_qkv": 8.0},
        "ffn_config": {"ffn_hidden_size": 48, "hidden_size": 32},
    },
    "dots1": {"n_shared_experts": 1},
    "dots3_note_text": {"use_sliding_window": False},
    "dots3_note_vision_encoder": {"pyramid_num_routed": [0] * 4},
    "emu3": {"vocabulary_map": {"<image>": 382, "<|extra_200|>": 383}},
    "emu3_vqgan": {"base_channels": 32, "channel_multiplier": [1, 1], "codebook_size": 8},
    "falcon_h1": {"mlp_multipliers": [0.7, 0.03]},
    "gemma3n_text": {"layer_types": _WINDOWS, "num_kv_shared_layers": 2},
    "gemma4_assistant": {"text_config": _ASSISTANT, "backbone_hidden_size": 32},
    "gemma4_text": {"layer_types": _WINDOWS, "num_kv_shared_layers": 2},
    "gpt_neo": {"attention_types": [[["global", "local"], 2]]},
    "granitemoehybrid": {"layer_types": _HYBRID},
    "jamba": {"attn_layer_period": 2, "attn_layer_offset": 1},
    "kolibri1_1": {"head_dim": 16, "num_key_value_heads": 1},
    "lfm2": {"full_attn_idxs": [1, 3]},
    "lfm2_moe": {"layer_types": ["conv", "full_attention"] * 2},
    "mamba2": {"num_heads": 8},
    "mimo_v2_flash": {"num_key_value_heads": 2, "head_dim": 24},
    "qwen2_moe": {"mlp_only_layers": [0]},
    # With larger weights, float32's own rounding in the delta rule reaches the tolerance.
    "qwen3_5_text": {"initializer_range": 0.1},
    "qwen3_moe": {"mlp_only_layers": [1]},
    "qwen3_vl_text": {"rope_parameters": _SECTIONS},
    "qwen3_vl_moe_text": {"rope_parameters": _SECTIONS},
    "qwen4_exp_text": {"indexer_kv_heads": 1, "indexer_budget": 8, "indexer_compress_ratio": 2},
    "reformer": {"axial_pos_embds": False, "attn_layers": ["local"] * 4},
    "xmod": {"default_language": "en_XX"},
    "zamba": _ZAMBA | {"attention_head_dim": 16},
    "zamba2": _ZAMBA | {"attention_head_dim": 16},
    "zaya": {"num_experts_per_tok": 1},
}
"""By `model_type`: what the sizes above do not settle."""


class NotBuilt(Exception):
    pass


def tiny_config(kind, **settings):
    """Width 32 and 4 layers. `settings` are those of the text model, in a model of several."""
    from transformers import CONFIG_MAPPING

    return _shrunk(CONFIG_MAPPING[kind], settings)


def _shrunk(config_class, settings):
    fields = {field.name for field in dataclasses.fields(config_class)}
    own = {name: size for name, size in _SMALL.items() if name in fields}
    if "is_decoder" in fields:
        own["is_decoder"] = True
    if parts := config_class.sub_configs.keys() - OWN.get(config_class.model_type, {}).keys():
        usual = config_class()
        for name in parts:
            if (part := getattr(usual, name, None)) is not None:
                own[name] = _shrunk(type(part), settings if name == "text_config" else {})
    own |= copy.deepcopy(OWN.get(config_class.model_type, {}))
    return config_class(**own | ({} if "text_config" in own else settings))


def tiny_architecture(folder, kind, edit=None, **settings):
    """Save the model in `folder`, as its makers would publish it, and return the model itself."""
    import torch
    from transformers import (
        MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING,
        AutoModelForCausalLM,
        AutoModelForImageTextToText,
        AutoModelForTextToWaveform,
    )
    from transformers.utils import logging

    logging.disable_progress_bar()
    whole = tiny_config(kind, **settings)
    # Gemma 3n's vision tower needs timm, so its text model is saved under the whole one's names.
    config = whole.text_config if kind == "gemma3n" else whole
    sees = type(config) in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
    auto = AutoModelForImageTextToText if sees else AutoModelForCausalLM
    if kind.startswith("musicgen"):
        auto = AutoModelForTextToWaveform
    with torch.device("meta"):
        if (size := auto.from_config(config).num_parameters()) > _MOST_PARAMETERS:
            raise NotBuilt(f"it still has {size:,} parameters")
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.manual_seed(0)
        model = auto.from_config(config, attn_implementation="eager", dtype=torch.float32).eval()
        # Biases start at 0, gains at 1 and some routers at 0, which would hide what forgets them.
        for parameter in model.parameters():
            if parameter.ndim == 1 or not parameter.any():
                parameter.add_(0.2 * torch.randn_like(parameter))
        if edit:
            edit(model)
    model.save_pretrained(folder)
    if config is not whole:
        _as_text_tower(Path(folder), whole)
    tiny_tokenizer().save_pretrained(folder)
    model.name_or_path = str(folder)
    return model


def _as_text_tower(folder, whole):
    from safetensors.torch import load_file, save_file

    weights = load_file(folder / "model.safetensors")
    renamed = {
        name.replace("model.", "model.language_model.", 1): weight.clone()
        for name, weight in weights.items()
    }
    save_file(renamed, folder / "model.safetensors", {"format": "pt"})
    whole.save_pretrained(folder)
