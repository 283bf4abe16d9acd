"""Models of real shapes with random weights, and made-up text for them. Nothing is downloaded."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

SHAPES: dict[str, dict[str, Any]] = {
    "gpt2": {"model_type": "gpt2"},
    # Mistral 7B's and Llama 3 8B's layers: 458,752 keys.
    "7b": {
        "model_type": "llama",
        "hidden_size": 4096,
        "intermediate_size": 14_336,
        "num_hidden_layers": 32,
        "num_attention_heads": 32,
        "num_key_value_heads": 8,
    },
}
_END = "<|endoftext|>"
_WORDS = 20_000


def sentences(count: int, seed: int = 0) -> list[str]:
    """Words by Zipf's law, about 27 to a sentence as in Wikipedia, with as long a tail."""
    letters = np.random.default_rng(0).choice(list("aeioubcdfghklmnprst"), (_WORDS, 9))
    words = np.array(
        ["".join(row[: 2 + int(np.log(rank + 1) * 0.7)]) for rank, row in enumerate(letters)],
        dtype=object,
    )
    rng = np.random.default_rng(seed)
    ends = np.cumsum(np.ceil(rng.gamma(3.5, 7.5, count)).astype(int)).tolist()
    text = words[(_WORDS ** rng.random(ends[-1])).astype(int) - 1].tolist()
    return [" ".join(text[start:end]) + "." for start, end in zip([0, *ends], ends, strict=False)]


def save_model(folder: Path, shape: dict[str, Any], device: str) -> str:
    """In bfloat16, so that every precision loads the same weights."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=32_000,
        special_tokens=[_END],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(sentences(20_000), trainer)
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, bos_token=_END).save_pretrained(folder)
    config = AutoConfig.for_model(**shape, bos_token_id=0, eos_token_id=0)
    torch.manual_seed(0)
    with torch.device(device):
        AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)
    return str(folder)
