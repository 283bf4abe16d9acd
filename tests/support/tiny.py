"""Tiny models with random weights and a real byte-level tokenizer. Nothing is downloaded."""

import random
from functools import cache
from pathlib import Path

END = "<|endoftext|>"
WORDS = (
    "the a of and in to was is on for with by ship river city king war album song season team "
    "built sailed played wrote crossed north south old new first second during after between "
    "capital country language France Paris 1914 1972 three seven"
)
TEMPLATE = (
    "{% for m in messages %}{{ bos_token + m.role + '\\n' + m.content + eos_token + '\\n' }}"
    "{% endfor %}"
)

_SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
_PLAIN = {**_SIZES, "intermediate_size": 48, "max_position_embeddings": 128}
_GATED = {**_PLAIN, "num_key_value_heads": 2}
_GPT = {"n_embd": 32, "n_layer": 2, "n_head": 4, "n_inner": 48, "n_positions": 128}
_MIXED = {"sliding_window": 8, "layer_types": ["sliding_attention", "full_attention"]}
_OPT = {**_SIZES, "ffn_dim": 48, "max_position_embeddings": 128, "word_embed_proj_dim": 32}

FAMILIES = {
    "gpt2": _GPT,
    "gpt_neox": _PLAIN,
    "llama": _GATED,
    "mistral": {**_GATED, "sliding_window": 8},
    "qwen2": {**_GATED, **_MIXED, "use_sliding_window": True},
    "qwen3": {**_GATED, "head_dim": 8},
    "gemma2": {**_GATED, **_MIXED, "head_dim": 8, "attn_logit_softcapping": 2.0},
    "gemma3_text": {**_GATED, **_MIXED, "head_dim": 8},
    "phi": _PLAIN,
    "phi3": {**_GATED, "sliding_window": 8, "original_max_position_embeddings": 128},
    "opt": {**_OPT, "init_std": 0.2},
    "gptj": {**_GPT, "rotary_dim": 4},
    "gpt_neo": {
        "hidden_size": 32,
        "num_layers": 2,
        "num_heads": 4,
        "intermediate_size": 48,
        "max_position_embeddings": 128,
        "attention_types": [[["global", "local"], 1]],
        "window_size": 8,
    },
    "falcon": {**_SIZES, "max_position_embeddings": 128},
    "bloom": {"hidden_size": 32, "n_layer": 2, "n_head": 4},
    "olmo2": _GATED,
    "granite": {**_GATED, "residual_multiplier": 0.25},
}
"""By `model_type`. Each has 2 layers of width 32; most have 48 keys a layer and 128 positions."""


def tiny_sentences(count, seed=0):
    """Seeded sentences of 2 to 14 words, many of which share an opening."""
    rng = random.Random(seed)
    words = WORDS.split()
    openings = ["The", "The ship", "The old king", "In 1914", "A", "After the war"]
    return [
        " ".join([rng.choice(openings), *rng.choices(words, k=rng.randint(1, 11))]) + "."
        for _ in range(count)
    ]


def tiny_conversations(count):
    """Of 1 to 5 turns, which are the same whatever the count."""
    said, roles = iter(tiny_sentences(5 * count)), ["system", *["user", "assistant"] * 2]
    return [
        [{"role": role, "content": next(said)} for role in roles[n % 2 : 2 + n % 4]]
        for n in range(count)
    ]


@cache
def _trained():
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=384,
        special_tokens=[END],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(tiny_sentences(300), trainer)
    return tokenizer.to_str()


def tiny_tokenizer(**settings):
    """Its pad, BOS and EOS are one token, id 0, and it pads on the left."""
    from tokenizers import Tokenizer
    from transformers import PreTrainedTokenizerFast

    usual = {"bos_token": END, "eos_token": END, "pad_token": END, "padding_side": "left"}
    return PreTrainedTokenizerFast(
        tokenizer_object=Tokenizer.from_str(_trained()), **{**usual, **settings}
    )


def tiny_model(folder, family="gpt2", *, seed=0, edit=None, tokenizer=None, **config):
    """Save a model in `folder` and return its path. `edit(model)` may change the weights first."""
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM
    from transformers.utils import logging

    logging.disable_progress_bar()
    tokenizer = tokenizer or tiny_tokenizer()
    usual = {"bos_token_id": 0, "eos_token_id": 0, "pad_token_id": None, "initializer_range": 0.2}
    settings = {"vocab_size": len(tokenizer), **usual, **FAMILIES.get(family, {}), **config}
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.manual_seed(seed)
        model = AutoModelForCausalLM.from_config(AutoConfig.for_model(family, **settings))
        # Biases start at 0 and gains at 1, which would hide code that forgets them.
        for parameter in model.parameters():
            if parameter.ndim == 1:
                parameter.add_(0.2 * torch.randn_like(parameter))
        if edit:
            edit(model)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return Path(folder)
