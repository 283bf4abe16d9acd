"""How the model comes to one typed fact's answer."""

from typing import Any

import torch

from mining.analyses.recall.attribution import Attributor
from mining.analyses.recall.facts import make_fact
from mining.analyses.recall.prompts import encode_fact
from mining.analyses.recall.waterfall import describe_fact
from mining.errors import UserError
from mining.forward.kernels import fast_kernels
from mining.models.loading import LoadedModel
from mining.probes.arguments import read_prompt


def fact_waterfall(model: LoadedModel, subject: str, answer: str, template: str) -> dict[str, Any]:
    """A `Fact` of the recall result, with its waterfall however low the answer ranks."""
    if not all(isinstance(each, str) for each in (subject, answer, template)):
        raise UserError("The subject, the answer and the template must each be text.")
    fact = make_fact(subject, answer, template)
    for text in (fact.prompt()[0], fact.answer):
        read_prompt(model, text)
    prompt = encode_fact(model, fact)
    attributor = Attributor(model)
    target = torch.tensor([prompt.target], device=attributor.device)
    with fast_kernels(model):  # As the analysis does, so that both give the very same numbers.
        found = attributor.attribute(attributor.trace([prompt]), target)
    return dict(describe_fact(model, prompt, found, 0, top_rank=0))
