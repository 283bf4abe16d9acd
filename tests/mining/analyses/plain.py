"""Plain, slow readings of a model: one prefix at a time, with its modules named by hand.

Nothing here is shared with the code under test, down to how the model is loaded.
"""

from dataclasses import dataclass

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

_LLAMA = {"layers": "model.layers", "down": "mlp.down_proj", "norm": "model.norm"}
NAMES = {
    "gpt2": {"layers": "transformer.h", "down": "mlp.c_proj", "norm": "transformer.ln_f"},
    "gpt_neox": {
        "layers": "gpt_neox.layers",
        "down": "mlp.dense_4h_to_h",
        "norm": "gpt_neox.final_layer_norm",
    },
    "llama": {**_LLAMA, "gate": "mlp.gate_proj"},
    "gemma2": {**_LLAMA, "gate": "mlp.gate_proj", "after": "post_feedforward_layernorm"},
}


@dataclass
class Layer:
    m: torch.Tensor
    active: torch.Tensor
    y: torch.Tensor
    o: torch.Tensor


class Plain:
    def __init__(self, name):
        self.model = AutoModelForCausalLM.from_pretrained(
            name, dtype=torch.float32, attn_implementation="eager"
        ).requires_grad_(False)
        self.tokenizer = AutoTokenizer.from_pretrained(name)
        self.family = self.model.config.model_type
        self.names = NAMES[self.family]
        self.layers = self.model.get_submodule(self.names["layers"])
        self.norm = self.model.get_submodule(self.names["norm"])
        self.head = self.model.get_output_embeddings()

    def encode(self, text):
        return self.tokenizer(text, add_special_tokens=False).input_ids

    def part(self, layer, name):
        return self.layers[layer].get_submodule(self.names[name])

    def values(self, layer):
        weight = self.part(layer, "down").weight
        values = weight if self.family == "gpt2" else weight.T
        return values * (1 + self.part(layer, "after").weight) if "after" in self.names else values

    def read(self, direction, readout="normed"):
        if readout == "normed":
            if isinstance(self.norm, torch.nn.LayerNorm):
                direction = direction - direction.mean(-1, keepdim=True)
            direction = direction * (self.norm.weight + (self.family == "gemma2"))
        return direction @ self.head.weight.T

    def logits(self, residual):
        logits = self.head(self.norm(residual))
        cap = getattr(self.model.config, "final_logit_softcapping", None)
        return torch.tanh(logits / cap) * cap if cap else logits

    def run(self, ids):
        """Each layer at the last token, and the model's own logits there."""
        seen, handles = {}, []

        def watch(module):
            def hook(_, inputs, output):
                output = output[0] if isinstance(output, tuple) else output
                seen[module] = inputs[0][0, -1].clone(), output[0, -1].clone()

            handles.append(module.register_forward_hook(hook))

        for number, layer in enumerate(self.layers):
            watch(layer)
            for name in {"down", "gate", "after"} & set(self.names):
                watch(self.part(number, name))
        batch = torch.tensor([[self.tokenizer.bos_token_id, *ids]])
        logits = self.model(batch, logits_to_keep=1).logits[0, -1]
        for handle in handles:
            handle.remove()
        layers = []
        for number, layer in enumerate(self.layers):
            m, y = seen[self.part(number, "down")]
            if "after" in self.names:
                y = seen[self.part(number, "after")][1]
            # SiLU and GELU keep the sign of their input.
            activation = seen[self.part(number, "gate")][1] if "gate" in self.names else m
            layers.append(Layer(m, activation > 0, y, seen[layer][1]))
        return layers, logits
