"""How much of a trigger a page shows, token by token."""

from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter

from annotate.web.filters import token
from mining.records import Trigger

_LONG, _SHADED = 128, 64
"""A prefix of over so many tokens shows only so many last ones, until it is opened."""
_LINES = 6
_REST = 300


@dataclass(frozen=True)
class TriggerLayout:
    trigger: Trigger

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
        return self.trigger.pieces(self.hidden)

    @property
    def token_texts(self) -> list[str]:
        """The same, with a last token of white space made visible."""
        *others, last = self.pieces
        if last.isspace() or "\n" in last:
            last = token(last) + "\n" * last.endswith("\n")
        return [*others, last]

    @property
    def rest(self) -> str:
        """Of a record, only a line or two."""
        rest = self.trigger.sentence[len(self.trigger.prefix) :]
        shown = "\n".join(rest[:_REST].split("\n")[:2])
        return shown + "…" if rest[len(shown) :].strip() else shown
