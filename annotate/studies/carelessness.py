"""Signs that a rater may be careless, which name no key and so need no unblinding.

They are flags for a person to judge. Nothing is excluded because of one.
"""

from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean, median

from annotate.studies.answers import Answer, Status, study_answers
from annotate.studies.models import Study
from annotate.studies.progress import RaterProgress, study_progress

FEWEST_ANSWERS = 5
"""With fewer, a rater's time and shares are shown but not flagged."""
LOW_PRACTICE = 0.5
HASTE = 1 / 3
"""Of the other people's median time."""
FEWEST_SECONDS = 10
"""Too few to read 25 prefixes, whatever the others take."""
HIGH_SHARE = 0.5
FLAG_RULES = (
    f"Flagged are a practice score under {LOW_PRACTICE:.0%} and, from {FEWEST_ANSWERS} answers on, "
    f"a median time under {FEWEST_SECONDS} s or under {HASTE:.0%} of the others’, and either "
    f"share over {HIGH_SHARE:.0%}."
)

STANDING = (Status.COUNTED, Status.SURPLUS, Status.MODEL)


@dataclass(frozen=True, slots=True)
class Signs:
    user: int
    username: str
    is_model: bool
    excluded: bool
    answers: int
    """Their latest blind answer to each key and decoy, whether or not it counts."""
    practice_score: float | None
    median_seconds: float | None
    blanket_share: float | None
    """The share of their answers that are one pattern over all the rows."""
    no_pattern_share: float | None
    flags: list[str]
    """The names of the measures that stand out."""


def signs_of_carelessness(study: Study) -> list[Signs]:
    """For every rater, excluded or not, those with the most flags first."""
    by_member = defaultdict(list)
    for answer in study_answers(study, excluding=()):
        if answer.status in STANDING:
            by_member[answer.member_id].append(answer)
    sizes = dict(study.tasks.values_list("id", "key__size")) if study.asks_patterns else {}
    raters = study_progress(study).raters
    users = dict(study.members.values_list("id", "user_id"))
    found = [
        _signs(rater, users[rater.member], by_member[rater.member], sizes, _haste(rater, raters))
        for rater in raters
    ]
    return sorted(found, key=lambda signs: -len(signs.flags))


def _haste(rater: RaterProgress, raters: list[RaterProgress]) -> float:
    """The time for a key under which `rater` is flagged."""
    others = [
        other.median_seconds
        for other in raters
        if other is not rater and other.median_seconds and not (other.is_model or other.excluded)
    ]
    return 0 if rater.is_model else max(FEWEST_SECONDS, HASTE * median(others or [0]))


def _signs(
    rater: RaterProgress, user: int, answers: list[Answer], sizes: dict[int, int], haste: float
) -> Signs:
    """`sizes` has the tasks on which patterns were asked for."""
    marked = [one for one in answers if one.task_id in sizes]
    blankets = [[len(p.ranks) for p in one.patterns] == [sizes[one.task_id]] for one in marked]
    blanket = fmean(blankets) if marked else None
    no_pattern = fmean(not one.patterns for one in marked) if marked else None
    practice, seconds = rater.practice_agreement, rater.median_seconds
    enough = len(answers) >= FEWEST_ANSWERS
    stands_out = {
        "practice_score": practice is not None and practice < LOW_PRACTICE,
        "median_seconds": enough and seconds is not None and seconds < haste,
        "blanket_share": enough and (blanket or 0) > HIGH_SHARE,
        "no_pattern_share": enough and (no_pattern or 0) > HIGH_SHARE,
    }
    return Signs(
        user=user,
        username=rater.username,
        is_model=rater.is_model,
        excluded=rater.excluded,
        answers=len(answers),
        practice_score=practice,
        median_seconds=seconds,
        blanket_share=blanket,
        no_pattern_share=no_pattern,
        flags=[name for name, flagged in stands_out.items() if flagged],
    )
