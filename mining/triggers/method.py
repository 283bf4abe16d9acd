"""How triggers are scored and ranked, as a run's header states it. Free of torch."""

from collections.abc import Mapping

RANKING = (
    "Each sentence nominates its best prefix, the earliest on a tie. Nominations with the same "
    "token ids are one trigger. Triggers rank by coefficient, then by corpus order."
)
SPARSE_RANKING = f"{RANKING} A prefix at 0 or beyond it triggers nothing."
HOOK_POINT = (
    "The input of the feed-forward block's down projection, at the prefix's last token: after the "
    "activation and, in a gated block, after the gate's product."
)
EXPERTS_HOOK_POINT = (
    "In a mixture of experts it is multiplied by the expert's routing weight, and is 0 where the "
    "token was not routed to the expert."
)
FEATURES_HOOK_POINT = (
    "The feature's activation at the prefix's last token, after the dictionary's sparsity rule."
)
POOR_FIT = 0.5
"""A dictionary whose explained variance is below this is warned of."""


def is_sparse(anatomy: Mapping[str, object]) -> bool:
    """Whether most coefficients are exactly 0, so that only active prefixes are listed.

    A dense key's list runs on below 0, since programs rely on its length. Studies leave it out.
    """
    return bool(anatomy.get("experts") or anatomy.get("dictionaries"))
