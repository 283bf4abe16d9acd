"""How the assisted estimates were made."""

from collections.abc import Iterator

from annotate.reports.assisted import Assisted
from annotate.reports.methods.wording import counted, listed

_LEFT_OUT = {
    "hand_picked": "not sampled at random",
    "excluded": "excluded",
    "failed": "on which the model failed",
    "not_rated": "that the model had not rated",
}


def sentences(assisted: Assisted | None, unit: str) -> Iterator[str]:
    if not assisted:
        return
    labelled, predicted = assisted.overall.keys, counted(assisted.overall.predicted_keys, unit)
    yield (
        f"Assisted estimates of what annotators would say of {predicted} use a regression "
        f"estimator: each layer’s mean over those labelled ({labelled:,} in all, sampled at "
        f"random) is corrected by {assisted.helper}, with one slope for each category pooled "
        "within layers and leave-one-out residuals, and a layer’s shares are scaled to sum to 1. "
        "Their Wilson intervals are at the effective sample size that its variance implies."
    )
    if assisted.rise.p_value is not None:
        yield (
            "Their trend is the least-squares line through the layers’ estimates of the "
            "semantic-only minus shallow-only share, with Student’s interval."
        )
    left_out = [(assisted.left_out[cause], why) for cause, why in _LEFT_OUT.items()]
    if parts := [f"{counted(count, unit)} {why}" for count, why in left_out if count]:
        yield f"They leave out {listed(parts)}."
