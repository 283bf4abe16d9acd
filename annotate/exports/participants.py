"""The rows of the table `participants`. Their ids and codes are in the list for payment alone."""

from collections.abc import Iterator
from typing import Any

from annotate.crowd.models import Participant
from annotate.crowd.roster import minutes_taken
from annotate.exports.contents import Contents, Item


def rows(contents: Contents, _: list[Item]) -> Iterator[tuple[Any, ...]]:
    for one in Participant.objects.filter(link__study=contents.study).select_related("link"):
        yield (
            contents.raters.get(one.member_id or 0),
            one.link.name,
            one.consented,
            one.stage,
            [float(score) for score in one.screening_scores],
            one.checks_passed.count(True),
            one.checks_passed.count(False),
            one.joined_at,
            minutes_taken(one),
        )
