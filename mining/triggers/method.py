"""How triggers are scored and ranked, as a run's header states it. Free of torch."""

RANKING = (
    "Each sentence nominates its best prefix, the earliest on a tie. Nominations with the same "
    "token ids are one trigger. Triggers rank by coefficient, then by corpus order."
)
HOOK_POINT = (
    "The input of the feed-forward block's down projection, at the prefix's last token: after the "
    "activation and, in a gated block, after the gate's product."
)
EXPERTS_HOOK_POINT = (
    "In a mixture of experts it is multiplied by the expert's routing weight, and is 0 where the "
    "token was not routed to the expert."
)
