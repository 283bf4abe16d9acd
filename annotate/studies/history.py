"""Recording who changed a study, and when."""

from typing import Any

from django.db.models import Count, Max

from annotate.accounts.models import User
from annotate.studies.models import Event, Study

Action = Event.Action


def record(study: Study, by: User | None, action: Action, summary: str, **about: Any) -> Event:
    """Call it in the transaction that makes the change. `about` are more fields of `Event`."""
    return study.events.create(by=by, action=action, summary=summary, **about)


def history_stamp(study: Study) -> tuple[int, int]:
    """It differs after every recorded change, an exclusion and its undoing among them."""
    found = study.events.aggregate(count=Count("id"), last=Max("id", default=0))
    return found["count"], found["last"]
