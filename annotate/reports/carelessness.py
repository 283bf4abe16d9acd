"""The signs of a careless rater that only someone unblinded may see: decoys, and α without them."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean

from annotate.reports.labels import StudyData
from annotate.runs.models import Key
from annotate.stats.agreement import krippendorff_alpha
from annotate.stats.ratings import Ratings
from annotate.studies.answers import study_answers
from annotate.studies.carelessness import HIGH_SHARE, STANDING
from annotate.studies.models import Study

FEWEST_DECOYS = 2
LARGE_RISE = 0.1
FLAG_RULES = (
    f"Flagged are coverage over {HIGH_SHARE:.0%} of {FEWEST_DECOYS} or more sets, which no key "
    f"chose, and a rise in α of {LARGE_RISE} or more."
)


@dataclass(frozen=True, slots=True)
class ResultSigns:
    user: int
    username: str
    excluded: bool
    decoys: int
    """The sets of random prefixes that they answered."""
    decoy_coverage: float | None
    """The share of those prefixes that they put in some pattern."""
    alpha_with: float | None
    alpha_without: float | None
    """From the same answers, less theirs. None if that leaves α undefined, or they have none."""
    flags: list[str]


def signs_in_results(study: Study) -> list[ResultSigns]:
    """For each person. Those who are excluded are measured against the result with nobody so."""
    members = list(study.members.filter(user__is_model=False).select_related("user"))
    ratings = {
        excluded: StudyData(study, with_excluded=excluded).select().ratings
        for excluded in {member.excluded for member in members}
    }
    alphas = {excluded: krippendorff_alpha(each) for excluded, each in ratings.items()}
    coverage, found = _decoy_coverage(study), []
    for member in members:
        alpha = alphas[member.excluded]
        without = _alpha_without(ratings[member.excluded], member.pseudonym)
        rise = 0 if alpha is None or without is None else without - alpha
        shares = coverage[member.pk]
        stands_out = {
            "decoy_coverage": len(shares) >= FEWEST_DECOYS and fmean(shares) > HIGH_SHARE,
            "alpha_without": rise >= LARGE_RISE,
        }
        found.append(
            ResultSigns(
                user=member.user_id,
                username=member.user.username,
                excluded=member.excluded,
                decoys=len(shares),
                decoy_coverage=fmean(shares) if shares else None,
                alpha_with=alpha,
                alpha_without=without,
                flags=[name for name, flagged in stands_out.items() if flagged],
            )
        )
    return sorted(found, key=lambda signs: (-len(signs.flags), signs.username))


def _alpha_without(ratings: Ratings, rater: str) -> float | None:
    if rater not in ratings.raters:
        return None
    return krippendorff_alpha(ratings.where(ratings.rater != ratings.raters.index(rater)))


def _decoy_coverage(study: Study) -> dict[int, list[float]]:
    """Member id → for each set of random prefixes, the share that their patterns cover."""
    decoys = study.tasks.filter(key__decoy=Key.Decoy.RANDOM_PREFIXES)
    sizes = dict(decoys.values_list("id", "key__size"))
    found = defaultdict(list)
    for answer in study_answers(study, list(sizes), excluding=()) if study.asks_patterns else ():
        if answer.status in STANDING:
            covered = {rank for pattern in answer.patterns for rank in pattern.ranks}
            found[answer.member_id].append(len(covered) / sizes[answer.task_id])
    return found
