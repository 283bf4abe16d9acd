"""The people who came by a study's link: what they met, and what became of them."""

from collections import Counter
from collections.abc import Iterator

from annotate.crowd.models import TRIES, Participant, Stage
from annotate.reports.labels import Labels
from annotate.reports.methods.wording import counted, listed, span
from annotate.reports.selection import Selection
from annotate.studies.models import Assignment, Study

_OUTCOMES: dict[str, str] = {
    Stage.FINISHED: "finished",
    Stage.DECLINED: "declined",
    Stage.SCREENED_OUT: "failed the screening",
    Stage.FAILED_CHECKS: "failed attention checks",
    Stage.WALKED_AWAY: "walked away",
    "midway": "had stopped or were still at work",
    "cut_off": "had not finished when the study closed",
    Stage.ERASED: "had their data erased",
}


def sentences(used: Labels, selection: Selection) -> Iterator[str]:
    study = used.data.study
    came = list(Participant.objects.filter(link__study=study).select_related("link", "member"))
    if not came or selection.model_labelled:
        return
    # Only the clock could tell who of these had gone, and who was still at work.
    midway = "cut_off" if study.state == Study.State.CLOSED else "midway"
    outcomes = Counter(one.stage if one.has_ended else midway for one in came)
    parts = [
        f"{outcomes[stage]:,} {words}" for stage, words in _OUTCOMES.items() if outcomes[stage]
    ]
    yield (
        f"Of {counted(len(came), 'person', 'people')} who followed the study’s link and answered "
        f"its consent text, {listed(parts)}."
    )
    yield from _asked(came, study)
    yield from _screening(came)
    yield from _checks(came)
    yield from _unfinished(came, used)
    yield from _erased([one for one in came if one.stage == Stage.ERASED])


def _asked(came: list[Participant], study: Study) -> Iterator[str]:
    if asked := [one.link.keys for one in came if one.consented]:
        done = Assignment.objects.filter(
            task__study=study, task__practice=None, state=Assignment.State.SUBMITTED
        )
        answered = Counter(done.values_list("member", flat=True))
        finished = [one for one in came if one.stage == Stage.FINISHED]
        short = sum(answered[one.member_id or 0] < one.link.keys for one in finished)
        fewer = f"; {short:,} finished with fewer" if short else ""
        noun = "task" if max(asked) == 1 else "tasks"
        yield f"Each who consented was asked to do {span(asked)} {noun}{fewer}."


def _screening(came: list[Participant]) -> Iterator[str]:
    rules = Counter(
        (bool(one.link.quiz), one.link.pass_mark or 0) for one in came if one.screening_scores
    )
    for (by_quiz, mark), count in sorted(rules.items()):
        how = "questions on the guideline" if by_quiz else "agreement with the practice answers"
        yield (
            f"We screened {counted(count, 'person', 'people')} by {how}, with a pass mark of "
            f"{mark * 100:g}% and {TRIES} tries."
        )


def _checks(came: list[Participant]) -> Iterator[str]:
    rules = Counter((one.link.checks, one.link.checks_to_fail) for one in came if one.checks_passed)
    for (checks, to_fail), count in sorted(rules.items()):
        ending = f"; failing {to_fail} ended their work" if to_fail <= checks else ""
        yield (
            f"Between tasks, {counted(count, 'person', 'people')} met up to "
            f"{counted(checks, 'instructed-response attention check')}, whose answers enter no "
            f"figure{ending}."
        )


def _unfinished(came: list[Participant], used: Labels) -> Iterator[str]:
    raters = set(used.raters)
    stages = [one.stage for one in came if one.member and one.member.pseudonym in raters]
    if count := sum(stage != Stage.FINISHED for stage in stages):
        failed = stages.count(Stage.FAILED_CHECKS)
        among = f", {failed:,} of whom failed attention checks" if failed else ""
        yield (
            f"The figures include answers from {counted(count, 'person', 'people')} who did not "
            f"finish{among}."
        )


def _erased(erased: list[Participant]) -> Iterator[str]:
    if erased:
        answers = counted(sum(one.erased_answers for one in erased), "answer")
        late = sum(one.erased_after_results for one in erased)
        yield (
            f"Erasure removed {answers}; of {counted(len(erased), 'erasure')}, {late or 'none'} "
            "came after seeing results through Keylore's server."
        )
