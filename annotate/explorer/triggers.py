"""A key's triggers, laid out for its page."""

import json
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter

from django.utils.html import format_html_join
from django.utils.safestring import SafeString

from annotate.web.filters import token
from mining.records import Trigger

_LONG, _SHADED = 128, 64
"""A prefix of over so many tokens shows only so many last ones, until it is opened."""
_LINES = 6
_REST = 300


@dataclass(frozen=True)
class ShownTrigger:
    trigger: Trigger
    rank: int | None
    """From 0. None for an example from below the ranks."""

    @cached_property
    def hidden(self) -> int:
        """How many first tokens are left out."""
        offsets = self.trigger.offsets
        above, *lines = self.trigger.prefix.rsplit("\n", _LINES)
        cut = len(above) + 1 if len(lines) == _LINES else 0
        by_lines = bisect_right(offsets, cut, hi=len(offsets) - 1, key=itemgetter(1)) if cut else 0
        return max(by_lines, len(offsets) - _SHADED if len(offsets) > _LONG else 0)

    @property
    def has_layout(self) -> bool:
        return any(space in self.trigger.sentence for space in "\n\r\t")

    @property
    def pieces(self) -> list[str]:
        """One for each token that is shown. A split character goes with its last."""
        prefix = self.trigger.prefix
        starts = [start for start, _ in self.trigger.offsets[self.hidden :]]
        starts[0] *= bool(self.hidden)
        return [prefix[a:b] for a, b in zip(starts, [*starts[1:], len(prefix)], strict=True)]

    @property
    def tokens(self) -> SafeString:
        *others, last = self.pieces
        if last.isspace() or "\n" in last:
            last = token(last) + "\n" * last.endswith("\n")
        return format_html_join("", "<span>{}</span>", ((piece,) for piece in [*others, last]))

    @property
    def rest(self) -> str:
        """Of a record, only a line or two."""
        rest = self.trigger.sentence[len(self.trigger.prefix) :]
        shown = "\n".join(rest[:_REST].split("\n")[:2])
        return shown + "…" if rest[len(shown) :].strip() else shown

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
