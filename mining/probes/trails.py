"""The per-token coefficients that an all-key run leaves to be computed on demand."""

from typing import Any

from mining.errors import UserError
from mining.forward.passes import coefficients
from mining.models.loading import LoadedModel
from mining.probes.arguments import check_key, check_whole

_MOST_SEQUENCES = 2000


def token_coefficients(
    model: LoadedModel, *, layer: int, index: int, sequences: list[list[int]]
) -> dict[str, Any]:
    """A key's coefficient on each token of each list of token ids, run after the start token."""
    check_key(model, layer, index)
    if not isinstance(sequences, list) or not all(isinstance(ids, list) for ids in sequences):
        raise UserError("“sequences” must be a list of lists of token ids.")
    check_whole("the number of sequences", len(sequences), 1, _MOST_SEQUENCES)
    last_id = len(model.base.get_input_embeddings().weight) - 1
    for ids in sequences:
        check_whole("a sequence's length", len(ids), 1, model.longest_prefix)
        for token in ids:
            check_whole("a token id", token, 0, last_id)
    found = coefficients(model, sequences, [(layer, index)])
    return {"coefficients": [each[:, 0].tolist() for each in found]}
