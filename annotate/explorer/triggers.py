"""A key's triggers, laid out for its page."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from django.utils.html import format_html_join
from django.utils.safestring import SafeString

from mining.records import Trigger


@dataclass(frozen=True)
class ShownTrigger:
    trigger: Trigger
    rank: int | None
    """From 0. None for an example from below the ranks."""

    @property
    def pieces(self) -> list[str]:
        """One for each token, joining up to the prefix. A split character goes with its last."""
        prefix = self.trigger.prefix
        starts = [0, *(start for start, _ in self.trigger.offsets[1:])]
        return [prefix[a:b] for a, b in zip(starts, [*starts[1:], len(prefix)], strict=True)]

    @property
    def tokens(self) -> SafeString:
        return format_html_join("", "<span>{}</span>", ((piece,) for piece in self.pieces))

    @property
    def rest(self) -> str:
        return self.trigger.sentence[len(self.trigger.prefix) :]

    @property
    def heat(self) -> str:
        """What the page needs to colour the tokens, or to ask a worker for their coefficients."""
        trigger = self.trigger
        return json.dumps(
            {"ids": trigger.token_ids, "coefficients": trigger.coefficients}
            | {"last": trigger.coefficient, "next": trigger.next_token_id}
        )


def shown(triggers: Sequence[Trigger], first_rank: int | None) -> list[ShownTrigger]:
    return [
        ShownTrigger(trigger, None if first_rank is None else first_rank + place)
        for place, trigger in enumerate(triggers)
    ]
