"""What a run's coefficients are: of a block, of a dictionary or of an expert."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from annotate.reports.methods.wording import counted, in_ranges
from annotate.runs.dictionaries import shown_name
from annotate.stats.estimate import signed
from mining.provenance import Provenance, UsedDictionary

_ACTIVATIONS = {"relu": "ReLU", "jumprelu": "JumpReLU", "topk": "top-k"}


def coefficient_name(stated: Provenance) -> str:
    return "activations" if stated.dictionaries else "memory coefficients"


def where_read(stated: Provenance) -> str:
    if stated.dictionaries:
        return "activations were those of the dictionary’s encoder, its sparsity rule included"
    return "coefficients were read at the input of the feed-forward block’s down projection"


def sentences(stated: Provenance, layers: Collection[int]) -> Iterator[str]:
    """Of the `layers` that were studied."""
    for used in stated.dictionaries:
        if used.layer in layers:
            yield f"Layer {used.layer} used {described(used)}."
    mixtures = defaultdict(list)
    for one in stated.experts:
        if one.layer in layers:
            mixtures[one.count, bool(one.shared_keys)].append(one.layer)
    for (count, shared), alike in mixtures.items():
        yield (
            f"In layer{'s' * (len(alike) > 1)} {in_ranges(alike)} the block is a mixture of "
            f"{counted(count, 'routed expert')}{' and a shared one' * shared}."
        )
    if mixtures:
        yield (
            "A routed expert’s coefficients were multiplied by its routing weight, and were 0 "
            "where the token was not routed to it."
        )


def described(used: UsedDictionary) -> str:
    activation = _ACTIVATIONS.get(used.activation, used.activation)
    details = [
        used.revision and f"revision {used.revision[:12]}",
        used.features and counted(used.features, "feature"),
        activation and f"{activation} activation",
        used.site and f"reading {used.site}",
    ]
    about = ", ".join(detail for detail in details if detail)
    kind = "transcoder" if used.transcoder else "sparse autoencoder"
    named = " ".join(filter(None, [kind, shown_name(used.name), about and f"({about})"]))
    if used.explained_variance is None or used.mean_active is None:
        return f"the {named}, whose fit to the corpus was not recorded"
    return (
        f"the {named}, which had an explained variance of "
        f"{signed(used.explained_variance, '.2f')} and a mean of {used.mean_active:,.1f} active "
        f"features, measured on {counted(used.measured_on, 'prefix', 'prefixes')} of the corpus"
    )
