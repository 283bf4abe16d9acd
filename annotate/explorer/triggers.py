"""A key's triggers, laid out for its page."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from django.utils.html import format_html_join
from django.utils.safestring import SafeString

from annotate.runs.trigger_layout import TriggerLayout
from mining.records import Trigger


@dataclass(frozen=True)
class ShownTrigger(TriggerLayout):
    rank: int | None
    """From 0. None for an example from below the ranks."""

    @property
    def tokens(self) -> SafeString:
        return format_html_join("", "<span>{}</span>", ((text,) for text in self.token_texts))

    @property
    def heat(self) -> str:
        """What the page needs to colour the tokens, or to ask a worker for their coefficients."""
        trigger = self.trigger
        known = trigger.coefficients and trigger.coefficients[self.hidden :]
        return json.dumps(
            {"ids": None if known else trigger.token_ids, "coefficients": known}
            | {"last": trigger.coefficient, "next": trigger.next_token_id}
        )


def shown(triggers: Sequence[Trigger], first_rank: int | None) -> list[ShownTrigger]:
    return [
        ShownTrigger(trigger, None if first_rank is None else first_rank + place)
        for place, trigger in enumerate(triggers)
    ]
