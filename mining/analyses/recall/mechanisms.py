"""What each class of heads says alone, and what really happens when it is taken away."""

from collections.abc import Sequence
from statistics import median

import torch
from torch import Tensor

from mining.analyses.intervals import mean, mean_interval
from mining.analyses.recall.attribution import Attributor
from mining.analyses.recall.classes import Kinds
from mining.analyses.recall.prompts import SUBJECT, Prompt
from mining.analyses.recall.shape import (
    HEAD_KINDS,
    MECHANISMS,
    REMOVALS,
    Knockout,
    Mechanism,
    Promoted,
)
from mining.models.vocabulary import token_text


class Mechanisms:
    """Takes a relation's kept facts a batch at a time."""

    def __init__(self, attributor: Attributor, heads: Tensor, kinds: Kinds, answers: set[int]):
        """`heads` holds the mean attributions, and `answers` all the relation's targets."""
        self._attributor, self._heads = attributor, heads
        self._answers = torch.tensor(sorted(answers))
        self._members = {kind: [h for h in kinds if kinds[h] == kind] for kind in HEAD_KINDS}
        self._trials = [(k, what) for k in HEAD_KINDS if self._members[k] for what in REMOVALS]
        # The first variant removes nothing, so that changes are measured within one pass.
        self._removed = torch.zeros(1 + len(self._trials), *heads.shape)
        for variant, (kind, what) in enumerate(self._trials, 1):
            for layer, head in self._members[kind]:
                groups = SUBJECT if what == "subject" else slice(None)
                self._removed[variant, layer, head, groups] = 1
        self._scores = torch.tensor(0.0)
        self._by_fact: list[list[Mechanism]] = []
        self._logits: list[Tensor] = []
        self._first: list[Tensor] = []

    def add(self, prompts: Sequence[Prompt]) -> list[list[Mechanism]]:
        """Run a batch, and return each fact's own mechanisms."""
        attributor, variants = self._attributor, len(self._removed)
        trace = attributor.trace_without(prompts, self._removed)
        logits = attributor.logits(trace).view(len(prompts), variants, -1).cpu()
        targets = torch.tensor([prompt.target for prompt in prompts])
        self._logits.append(logits[torch.arange(len(prompts)), :, targets])
        self._first.append(logits.argmax(-1) == targets[:, None])

        whole = trace.select(slice(None, None, variants))
        writes = [attributor.write_of_heads(whole, self._members[kind]) for kind in HEAD_KINDS]
        parts = attributor.read(whole, [*writes, attributor.write_of_blocks(whole)])
        scores = torch.cat([parts, parts.sum(1, keepdim=True)], dim=1).cpu()
        self._scores = self._scores + scores.sum(0)
        described = [self._of_fact(s, p.target) for s, p in zip(scores, prompts, strict=True)]
        self._by_fact += described
        return described

    def _of_fact(self, scores: Tensor, target: int) -> list[Mechanism]:
        others = self._answers[self._answers != target]
        return [
            {
                "name": name,
                "attribution": float(row[target]),
                "rank": 1 + int((row > row[target]).sum()) if row.any() else None,
                "other_answers": mean(row[others].numpy()),
                "promoted": self._promoted(row, 5),
            }
            for name, row in zip(MECHANISMS, scores, strict=True)
        ]

    def _promoted(self, scores: Tensor, count: int) -> list[Promoted]:
        logits, tokens = scores.topk(count if scores.any() else 0)
        return [
            {"token": token_text(self._attributor.model, token), "logit": logit}
            for token, logit in zip(tokens.tolist(), logits.tolist(), strict=True)
        ]

    def of_relation(self) -> list[Mechanism]:
        summary: list[Mechanism] = []
        for place, name in enumerate(MECHANISMS):
            facts = [each[place] for each in self._by_fact]
            ranks = [fact["rank"] for fact in facts if fact["rank"] is not None]
            others = [fact["other_answers"] for fact in facts if fact["other_answers"] is not None]
            summary.append(
                {
                    "name": name,
                    "attribution": sum(fact["attribution"] for fact in facts) / len(facts),
                    "rank": median(ranks) if ranks else None,
                    "other_answers": mean(others),
                    "promoted": self._promoted(self._scores[place] / len(facts), 10),
                }
            )
        return summary

    def knockouts(self) -> list[Knockout]:
        logits, first = torch.cat(self._logits).double(), torch.cat(self._first).double().mean(0)
        changes = logits - logits[:, :1]
        return [
            {
                "kind": kind,
                "removed": what,
                "heads": len(self._members[kind]),
                "attributed": -float((self._heads * self._removed[variant]).sum()),
                "measured": float(changes[:, variant].mean()),
                "interval": mean_interval(changes[:, variant].numpy()),
                "top_before": float(first[0]),
                "top_after": float(first[variant]),
            }
            for variant, (kind, what) in enumerate(self._trials, 1)
        ]
