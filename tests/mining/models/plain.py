"""Any architecture's coefficients, by its modules' names and with its own code."""

import copy
import re
from collections import defaultdict
from functools import cache

import torch
from transformers import AutoTokenizer

from tests.mining.triggers.plain import Plain

_LAYER = re.compile(r"(?:^|\.)(?:layers?|h|blocks)\.(\d+)\.(.+)")
_TOWER = re.compile(
    r"vis|audio|image|(?<!reformer\.)encoder(?!\.layer\.)|mtp|perceiver|vqmodel|connector|project"
)
_DOWN = re.compile(
    r"(mlp|feed_forward|ffn|mixer|moe|mlp_block)(\.shared_\w+)?\."
    r"(down_proj|proj_down|c_proj|dense_4h_to_h|fc_out|fc2|w2|output_linear|w_out|2|Wo)"
    r"|shared_mlp\.output_linear|fc2|(feed_forward\.)?output\.dense"
)


class ByName(Plain):
    def __init__(self, model):
        """`model` is as `tiny_architecture` returns it, never saved or loaded."""
        self.model, self.start = model, [0]
        self.tokenizer = AutoTokenizer.from_pretrained(model.name_or_path)
        self.parts = defaultdict(dict)
        for path, module in model.named_modules():
            if (found := _LAYER.search(path)) and not _TOWER.search(path[: found.start(1)]):
                layer, name = int(found[1]), found[2]
                if name.split(".")[-1] in ("experts", "shared_expert_gate"):
                    self.parts[layer][name.split(".")[-1]] = module
                elif _DOWN.fullmatch(name) or _DOWN.fullmatch(name.removeprefix("block_sparse_")):
                    assert "down" not in self.parts[layer]
                    self.parts[layer]["down"] = module
        self.along = cache(self._along)
        self.known = {}

    def ids(self, text):
        ids = super().ids(text)
        self.known |= {ids[:n]: ids for n in range(1, len(ids) + 1) if ids[:n] not in self.known}
        return ids

    def at_last(self, ids):
        along = self.along(self.known.get(ids, ids))
        return {layer: m[len(ids)].numpy() for layer, m in along.items()}

    @torch.no_grad()
    def _along(self, ids):
        """By layer: [the start token and the others, keys]"""
        given = {}
        modules = [module for parts in self.parts.values() for module in parts.values()]
        hooks = [module.register_forward_pre_hook(given.__setitem__) for module in modules]
        self.model(input_ids=torch.tensor([[*self.start, *ids]]), use_cache=False)
        for hook in hooks:
            hook.remove()
        return {layer: _coefficients(parts, given) for layer, parts in self.parts.items()}


def _coefficients(parts, given):
    pieces = [_of_experts(parts["experts"], given[parts["experts"]])] if "experts" in parts else []
    if "down" in parts:
        m = given[parts["down"]][0].flatten(0, -2)
        if gate := parts.get("shared_expert_gate"):
            m = m * gate(*given[gate]).flatten(0, -2).sigmoid()
        pieces.append(m)
    return torch.cat(pieces, dim=1)


def _of_experts(experts, arguments):
    """With the unit vectors as d keys' values, and no others, `y` is those keys' `m`."""
    stand_in, d = copy.copy(experts), arguments[0].shape[1]
    stand_in._parameters = dict(experts._parameters)
    if "down_proj_bias" in stand_in._parameters:
        stand_in._parameters["down_proj_bias"] = torch.zeros_like(experts.down_proj_bias)
    count, rows, columns = experts.down_proj.shape
    assert rows != columns, "the shape tells which way round the weight is"
    keys = count * rows * columns // d
    pieces = []
    for values in torch.eye(keys + -keys % d)[:keys].split(d, dim=1):
        by_expert = values.reshape(count, -1, d)
        stand_in._parameters["down_proj"] = (by_expert.mT if rows == d else by_expert).contiguous()
        pieces.append(stand_in.forward(*arguments))
    return torch.cat(pieces, dim=1)[:, :keys]
