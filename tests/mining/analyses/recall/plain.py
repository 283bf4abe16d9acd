"""Direct logit attribution and knock-outs, one fact, head and source token at a time."""

import torch

from mining.models.hooks import hooked
from tests.mining.analyses.plain import Plain

GROUPS = ("start", "subject", "relation", "end")
_LLAMA = {"value": "self_attn.v_proj", "out": "self_attn.o_proj"}
_ATTENTION = {
    "gpt2": {"value": "attn.c_attn", "out": "attn.c_proj"},
    "gpt_neox": {"value": "attention.query_key_value", "out": "attention.dense"},
    "llama": _LLAMA,
    "gemma2": _LLAMA,
}


class PlainRecall(Plain):
    def __init__(self, name):
        super().__init__(name)
        self.names = {**self.names, **_ATTENTION[self.family]}
        self.heads = self.model.config.num_attention_heads

    def prompt(self, template, subject, answer):
        """Ids, each token's group, and the target. The subject must begin and end a token."""
        before, after = template.split("{}")
        pieces = [before.rstrip(), (" " if before else "") + subject, after]
        ids, groups = [self.tokenizer.bos_token_id], ["start"]
        for piece, group in zip(pieces, ("relation", "subject", "relation"), strict=True):
            ids += self.encode(piece)
            groups += [group] * len(self.encode(piece))
        first = groups.index("subject")
        if self.tokenizer.decode(ids[first]) == " ":  # It overlaps none of the subject's letters.
            groups[first] = "relation"
        target, *rest = self.encode(" " + answer)
        if self.tokenizer.decode(target) == " ":
            return [*ids, target], [*groups, "end"], rest[0]
        groups[-1] = "end" if after else "subject"
        return ids, groups, target

    def _value(self, layer, projected, head):
        """A head's values without their bias, from its projection's output [tokens, n]."""
        bias = self.part(layer, "value").bias
        projected = projected if bias is None else projected - bias
        if self.family == "gpt2":
            return projected.chunk(3, -1)[2].chunk(self.heads, -1)[head]
        if self.family == "gpt_neox":
            return projected.chunk(self.heads, -1)[head].chunk(3, -1)[2]
        shared = self.model.config.num_key_value_heads
        return projected.chunk(shared, -1)[head // (self.heads // shared)]

    def _watch(self, ids, edit=None):
        seen = {}

        def keep(key):
            return lambda _module, args, output: seen.update({key: (args[0][0], output[0])})

        hooks = [self.norm.register_forward_hook(keep("final"))]
        for layer in range(len(self.layers)):
            for name in ("value", "out", "down"):
                hooks.append(self.part(layer, name).register_forward_hook(keep((layer, name))))
            if edit:
                hooks.append(self.part(layer, "out").register_forward_pre_hook(edit(layer)))
        with hooked(hooks):
            weights = self.model(torch.tensor([ids]), output_attentions=True).attentions
        logits = self.head(seen["final"][1][-1]).double()
        return seen, [layer[0, :, -1] for layer in weights], logits - logits.mean()

    def _after(self, layer, name, whole, part):
        """Gemma 2 norms each write before adding it."""
        if self.family != "gemma2":
            return part
        norm = self.layers[layer].get_submodule(f"post_{name}_layernorm")
        return part * (1 + norm.weight) / (whole.square().mean() + norm.eps).sqrt()

    def writes(self, ids, groups):
        """Centred logits; the writes of heads, blocks and keys; and a function that reads one."""
        seen, weights, logits = self._watch(ids)
        heads, blocks, keys = {}, [], []
        for layer in range(len(self.layers)):
            matrix = self.part(layer, "out").weight
            matrices = (matrix if self.family == "gpt2" else matrix.T).chunk(self.heads)
            whole = seen[layer, "out"][1][-1]
            for head in range(self.heads):
                values = self._value(layer, seen[layer, "value"][1], head)
                for group in GROUPS:
                    heads[layer, head, group] = torch.zeros_like(whole)
                for source, group in enumerate(groups):
                    write = weights[layer][head, source] * values[source] @ matrices[head]
                    heads[layer, head, group] += self._after(layer, "attention", whole, write)
            m, y = (each[-1] for each in seen[layer, "down"])
            down = self.part(layer, "down").weight
            values = down if self.family == "gpt2" else down.T
            blocks.append(self._after(layer, "feedforward", y, y))
            keys.append(self._after(layer, "feedforward", y, m[:, None] * values))
        last = seen["final"][0][-1]
        last = last - last.mean() if isinstance(self.norm, torch.nn.LayerNorm) else last
        epsilon = getattr(self.norm, "eps", None) or self.norm.variance_epsilon

        def read(write):
            scores = self.read(write) / (last.square().mean() + epsilon).sqrt()
            return scores - scores.mean(-1, keepdim=True)

        return logits, heads, blocks, keys, read

    def without(self, ids, groups, chosen, removed):
        """Centred logits with the chosen heads' writes from the `removed` groups taken away."""
        lost = {}

        def edit(layer):
            def hook(_module, args):
                outputs = args[0].clone()
                outputs[0, -1] -= lost.get(layer, 0)
                return (outputs,)

            return hook

        # A layer's loss depends on the losses before it, so the model runs once for each.
        for layer in sorted({layer for layer, _ in chosen}):
            seen, weights, _ = self._watch(ids, edit)
            mask = torch.tensor([group in removed for group in groups])
            lost[layer] = torch.cat(
                [
                    (weights[layer][head] * mask * ((layer, head) in chosen))
                    @ self._value(layer, seen[layer, "value"][1], head)
                    for head in range(self.heads)
                ]
            )
        return self._watch(ids, edit)[2]
