"""Attention checks: questions that say which answer to choose, and so assume no knowledge.

They are no tasks, and their answers are no annotations, so no figure can meet them.
"""

import random

from annotate.crowd.models import Participant
from annotate.crowd.quiz import Question

_ASKED = (
    ("How hard was the last list to judge?", "Very easy|Easy|Neither|Hard|Very hard"),
    ("How often did you look at the guideline?", "Never|Once|Now and then|Often|For every list"),
    ("How long did the last list seem?", "Very short|Short|About right|Long|Very long"),
)


def is_due(participant: Participant, answered: int) -> bool:
    """The checks are spread evenly over their keys."""
    link, done = participant.link, len(participant.checks_passed)
    return done < link.checks and answered >= max(1, link.keys * (done + 1) // (link.checks + 1))


def next_check(participant: Participant) -> Question:
    """Its answer differs from person to person, so that passing it on is of no use."""
    done = len(participant.checks_passed)
    text, scale = _ASKED[done % len(_ASKED)]
    choices = scale.split("|")
    right = random.Random(f"{participant.joined_at.timestamp()} {done}").randrange(len(choices))
    instruction = f"This is an attention check. Whatever you think, choose “{choices[right]}”."
    return Question(f"{text} {instruction}", choices, right)
