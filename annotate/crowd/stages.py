"""A participant's way: the guideline, screening, a set number of keys with checks, and an ending.

Every step is taken with the study locked, as answers are saved. So a code, which comes from the
stage, cannot be read before the answers that earned it are committed.
"""

import uuid
from collections.abc import Sequence
from statistics import fmean

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from annotate.crowd import attention, quiz
from annotate.crowd.links import has_practice
from annotate.crowd.models import TRIES, Participant, Stage
from annotate.studies.answers import study_answers
from annotate.studies.locks import lock_study
from annotate.studies.models import Assignment, Member, Study
from annotate.studies.progress import practice_scores
from annotate.web.errors import Conflict

_MAX_SEED = 2**31


def answered(participant: Participant) -> int:
    """How many keys and decoys."""
    done = Assignment.objects.filter(member=participant.member_id or 0, task__practice=None)
    return done.filter(state=Assignment.State.SUBMITTED).count()


def step_of(participant: Participant) -> str:
    """Names the page that they are on, so that a form sent twice is not taken for the next."""
    tries, checks = len(participant.screening_scores), len(participant.checks_passed)
    return f"{participant.stage}-{tries}-{checks}"


def questions_at(participant: Participant) -> list[quiz.Question]:
    if is_stopped(participant):
        return []
    if participant.stage == Stage.CHECK:
        return [attention.next_check(participant)]
    return quiz.read_quiz(participant.link.quiz) if participant.stage == Stage.QUIZ else []


def is_stopped(participant: Participant) -> bool:
    """Whether an admin has left them nothing more to do."""
    member = participant.member
    closed = participant.link.study.state == Study.State.CLOSED
    return closed or member is None or member.excluded or not member.active


@transaction.atomic
def go_on(participant: Participant, step: str, chosen: Sequence[int] = ()) -> None:
    """Take the step that their page offers. `chosen` answers its questions, if it has any."""
    lock_study(participant.link.study)
    participant.refresh_from_db()
    if participant.has_ended or step != step_of(participant):
        return
    link, questions = participant.link, questions_at(participant)
    if len(chosen) != len(questions):
        return
    participant.active_at = timezone.now()
    if is_stopped(participant) or participant.stage == Stage.NO_KEY:
        end(participant, Stage.FINISHED)
    elif participant.stage == Stage.GUIDELINE:
        participant.stage = Stage.QUIZ if link.quiz else _first_work(participant)
    elif participant.stage == Stage.QUIZ:
        _screen(participant, quiz.score(questions, chosen))
    elif participant.stage == Stage.RETRY:
        _try_again(participant)
    elif participant.stage == Stage.READY:
        participant.stage = Stage.KEYS
    elif participant.stage == Stage.CHECK:
        participant.checks_passed.append(quiz.score(questions, chosen) == 1)
        if participant.checks_passed.count(False) >= link.checks_to_fail:
            end(participant, Stage.FAILED_CHECKS)
        else:
            _between_keys(participant)
    participant.save()


def end(participant: Participant, ending: Stage) -> None:
    """Only someone who finishes keeps their place. Any key that they hold goes out again."""
    participant.stage, participant.ended_at = ending, timezone.now()
    if ending != Stage.FINISHED:
        participant.place = None
    participant.save()
    if participant.member:
        participant.member.assignments.exclude(reserved_until=None).update(reserved_until=None)


def may_take(member: Member, *, practising: bool) -> bool:
    """Move a participant on as they ask for a task, and say whether they are to have one.

    `practising` is whether they have practice keys left. Call it with the study locked.
    """
    participant = _of(member)
    if participant.has_ended:
        return False
    participant.active_at = timezone.now()
    if participant.stage == Stage.PRACTICE and not practising:
        _after_practice(participant)
    elif participant.stage in (Stage.KEYS, Stage.NO_KEY):
        _between_keys(participant)
    participant.save()
    return participant.stage in (Stage.PRACTICE, Stage.KEYS)


def found_no_key(member: Member) -> None:
    """They may look again later, or finish with what they have done."""
    Participant.objects.filter(member=member, stage=Stage.KEYS).update(stage=Stage.NO_KEY)


def keys_owed(member: Member) -> int:
    participant = _of(member)
    return 0 if participant.has_ended else participant.link.keys - answered(participant)


def check_may_answer(assignment: Assignment) -> None:
    """A key that they skipped stays open to them, but not beyond their number or their ending."""
    participant = _of(assignment.member)
    new = assignment.state != Assignment.State.SUBMITTED and not assignment.task.practice_id
    if participant.has_ended or (new and answered(participant) >= participant.link.keys):
        raise Conflict("Your part in this study is over, so it takes no more answers from you.")


def _of(member: Member) -> Participant:
    return Participant.objects.select_related("link").get(member=member)


def _practice_turns(participant: Participant) -> QuerySet[Assignment]:
    return Assignment.objects.filter(member=participant.member_id or 0, task__practice__active=True)


def _first_work(participant: Participant) -> Stage:
    return Stage.PRACTICE if has_practice(participant.link.study) else Stage.KEYS


def _between_keys(participant: Participant) -> None:
    done = answered(participant)
    if attention.is_due(participant, done):
        participant.stage = Stage.CHECK
    elif done >= participant.link.keys:
        end(participant, Stage.FINISHED)
    else:
        participant.stage = Stage.KEYS


def _after_practice(participant: Participant) -> None:
    link = participant.link
    if link.pass_mark is None or link.quiz or not has_practice(link.study):
        participant.stage = Stage.READY
    else:
        _screen(participant, _practice_score(participant))


def _practice_score(participant: Participant) -> float:
    """Of this try: the mean over the practice keys, with 0 for one that was skipped."""
    study = participant.link.study
    turns = _practice_turns(participant)
    states = dict(turns.values_list("task", "state"))
    answers = study_answers(study, list(states))
    latest = {one.task_id: one for one in answers if one.member_id == participant.member_id}
    given = [one for task, one in latest.items() if states[task] == Assignment.State.SUBMITTED]
    return fmean(practice_scores(study, given) + [0] * (len(states) - len(given)))


def _screen(participant: Participant, score: float) -> None:
    # Rounded, or a score that is the pass mark could fall short of it by float noise.
    participant.screening_scores.append(score := round(score, 6))
    if score >= (participant.link.pass_mark or 0):
        practises = participant.link.quiz and has_practice(participant.link.study)
        participant.stage = Stage.PRACTICE if practises else Stage.READY
    elif len(participant.screening_scores) < TRIES:
        participant.stage = Stage.RETRY
    else:
        end(participant, Stage.SCREENED_OUT)


def _try_again(participant: Participant) -> None:
    """Practice keys come again with their rows in a new order. The first answers are kept."""
    if participant.link.quiz:
        participant.stage = Stage.QUIZ
        return
    participant.stage = Stage.PRACTICE
    turns = _practice_turns(participant)
    for turn in turns:
        turns.filter(pk=turn.pk).update(
            # Under a new id, so that no copy in a browser is laid over the new order.
            public_id=uuid.uuid4(),
            row_seed=(turn.row_seed + 1) % _MAX_SEED,
            revision=F("revision") + 1,
            state=Assignment.State.OPEN,
            draft=None,
            skip_reason="",
        )
