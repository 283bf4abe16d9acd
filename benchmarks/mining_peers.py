"""The usual ways to find triggers, for the mining benchmark to race against.

`serve` runs TransformerLens in an environment of its own, a line of JSON in and a line out, so
this module imports nothing of Keylore's.
"""

import json
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import AutoModel, AutoTokenizer

BATCH = 32
GPU_BATCH_TOKENS = 32_768
TOP = 25
_DOWN = ("mlp.c_proj", "mlp.down_proj", "mlp.dense_4h_to_h")

Keys = Sequence[Sequence[int]]
"""Each layer's indexes."""
Hook = Callable[[Tensor], None]


class Peer:
    """Sentences in batches of 32, sorted by length and padded on the right."""

    def __init__(self, name: str, device: str) -> None:
        self.tokenizer, self.device = AutoTokenizer.from_pretrained(name), device

    def forward(self, ids: Tensor, hooks: list[Hook]) -> None:
        raise NotImplementedError

    @torch.no_grad()
    def mine(self, texts: list[str], keys: Keys) -> list[list[float]]:
        """Each key's best 25 coefficients."""
        start = self.tokenizer.bos_token_id
        encoded = sorted(self.tokenizer(texts, add_special_tokens=False)["input_ids"], key=len)
        found: list[dict[tuple[int, ...], float]] = [{} for layer in keys for _ in layer]
        caught: dict[int, Tensor] = {}

        def catch(layer: int, m: Tensor) -> None:
            caught[layer] = m[:, 1:, keys[layer]]

        for first in range(0, len(encoded), BATCH):
            rows = encoded[first : first + BATCH]
            padded = [[start, *row] + [start] * (len(rows[-1]) - len(row)) for row in rows]
            hooks: list[Hook] = [partial(catch, layer) for layer in range(len(keys))]
            self.forward(torch.tensor(padded, device=self.device), hooks)
            for row, m in zip(rows, torch.cat(list(caught.values()), dim=-1), strict=True):
                best, last = m[: len(row)].max(dim=0)
                for triggers, value, at in zip(found, best.tolist(), last.tolist(), strict=True):
                    triggers[tuple(row[: at + 1])] = value
        return [sorted(triggers.values(), reverse=True)[:TOP] for triggers in found]


class BaseModelHooks(Peer):
    def __init__(self, name: str, device: str, dtype: str = "float32") -> None:
        super().__init__(name, device)
        self.model = AutoModel.from_pretrained(name, dtype=dtype, device_map=device).eval()
        self.downs = [part for path, part in self.model.named_modules() if path.endswith(_DOWN)]

    def forward(self, ids: Tensor, hooks: list[Hook]) -> None:
        handles = [
            down.register_forward_pre_hook(lambda _, args, hook=hook: hook(args[0]))
            for down, hook in zip(self.downs, hooks, strict=True)
        ]
        self.model(input_ids=ids, use_cache=False)
        for handle in handles:
            handle.remove()


class DeviceHooks:
    """Hooks as one would write them for a GPU: large sorted batches, and a top-k that stays there.

    They do less than Keylore: they keep only the coefficients, and let a prefix repeat.
    """

    def __init__(self, name: str, device: str, dtype: str) -> None:
        self.peer = BaseModelHooks(name, device, dtype)

    @torch.no_grad()
    def mine(self, texts: list[str], keys: Keys) -> tuple[np.ndarray, int]:
        """The best coefficients [keys, 25], and the number of prefixes."""
        words, device = self.peer.tokenizer, self.peer.device
        encoded = sorted(words(texts, add_special_tokens=False)["input_ids"], key=len)[::-1]
        indexes = [torch.tensor(layer, device=device) for layer in keys]
        best = [torch.full((TOP, len(layer)), -torch.inf, device=device) for layer in keys]

        def catch(layer: int, padding: Tensor, m: Tensor) -> None:
            m = m if len(indexes[layer]) == m.shape[-1] else m[..., indexes[layer]]
            nominated = m.masked_fill(padding, -torch.inf).amax(dim=1)
            best[layer] = torch.cat([best[layer], nominated]).topk(TOP, dim=0).values

        first = 0
        while first < len(encoded):
            length = len(encoded[first])
            rows = encoded[first : first + GPU_BATCH_TOKENS // (length + 1)]
            padded = np.array([[-1, *row] + [-1] * (length - len(row)) for row in rows])
            ids = torch.from_numpy(padded).to(device, non_blocking=True)
            hooks = [partial(catch, layer, ids[..., None] < 0) for layer in range(len(keys))]
            self.peer.forward(torch.where(ids < 0, words.bos_token_id, ids), hooks)
            first += len(rows)
        return torch.cat(best, dim=1).T.cpu().numpy(), sum(map(len, encoded))


class TransformerLens(Peer):
    def __init__(self, name: str, device: str) -> None:
        from transformer_lens.model_bridge import TransformerBridge

        super().__init__(name, device)
        self.model = TransformerBridge.boot_transformers(name, device=device, dtype=torch.float32)
        self.model.eval()

    def forward(self, ids: Tensor, hooks: list[Hook]) -> None:
        named = [
            (f"blocks.{layer}.mlp.hook_post", lambda m, hook, catch=catch: catch(m))
            for layer, catch in enumerate(hooks)
        ]
        self.model.run_with_hooks(ids, fwd_hooks=named, return_type=None)


def timed(clock: str, work: Callable[[], Any]) -> tuple[float, Any]:
    """`clock` names a function of `time`."""
    began = getattr(time, clock)()
    result = work()
    return getattr(time, clock)() - began, result


def serve(name: str, device: str, clock: str) -> None:
    answers, sys.stdout = sys.stdout, sys.stderr
    peer = TransformerLens(name, device)
    for line in sys.stdin:
        answer = timed(clock, partial(peer.mine, *json.loads(line)))
        print(json.dumps(answer), file=answers, flush=True)
