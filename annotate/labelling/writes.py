"""Saving a draft, submitting and skipping.

Each write names the revision that it builds on and goes through only if that is still the latest,
so one that arrives late, or from another tab, changes nothing. Submit and skip inside
`standing.locked`: there, answers get their ids in the order in which they commit.
"""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any
from uuid import UUID, uuid4

from django.utils import timezone

from annotate.crowd.stages import check_may_answer
from annotate.labelling.claims import reserve
from annotate.labelling.reading import Sheet
from annotate.labelling.rows import row_order, task_size
from annotate.labelling.slots import RESERVATION
from annotate.labelling.standing import Standing, locked
from annotate.studies.masking import ids_of, masked
from annotate.studies.models import Assignment, Guideline, Pattern, Study
from annotate.studies.models.answer import SHOWN
from annotate.studies.patterns import check_patterns
from annotate.web.errors import Conflict
from mining.errors import UserError

Patterns = Sequence[Mapping[str, Any]]
"""Each with a description, kind, basis and rows."""

# A reservation with less than this left could lapse, and go to someone else, while it is renewed.
_MARGIN = timedelta(minutes=1)


def record_shown(sheet: Sheet) -> Sheet:
    """Call it on every sheet that goes to a rater, so that their answer says what they had seen.

    A setting can change while a key is open, so the settings at submission would not tell. It
    writes only when something is sent for the first time.
    """
    assignment = sheet.assignment
    sent = {
        "shown_next_tokens": sheet.study.show_next_tokens and not assignment.task.practice_id,
        "shown_coefficients": any(row.pieces is not None for row in sheet.rows),
    }
    if new := {name: True for name in SHOWN if sent[name] and not getattr(assignment, name)}:
        Assignment.objects.filter(pk=assignment.pk).update(**new)
    return sheet


def save_draft(
    assignment: Assignment, revision: int, draft: Mapping[str, Any] | None, writer: str = ""
) -> None:
    """Keep unfinished work, or with None discard it. Usually one UPDATE, and no lock."""
    if draft:
        _check_rows(assignment, draft["patterns"])
    now, until = timezone.now(), assignment.reserved_until
    if until is None:
        _write(assignment, revision, writer, draft=draft)
    elif until > now + _MARGIN:
        _write(assignment, revision, writer, draft=draft, reserved_until=now + RESERVATION)
    else:
        with locked(assignment.member) as standing:
            _write(assignment, revision, writer, draft=draft)
            reserve(assignment, standing)


def submit(
    assignment: Assignment,
    standing: Standing,
    revision: int,
    patterns: Patterns | None = None,
    *,
    responses: Mapping[str, Any] | None = None,
    scheme_version: str | None = None,
    submission_id: UUID | None = None,
    guideline_version: int | None = None,
    writer: str = "",
    **details: Any,
) -> None:
    """Answer, or revise an answer. An empty list of patterns means "no pattern".

    `details` are the note, the aids and the active seconds. It needs no slot: an answer that
    comes after the task has filled is kept, and `studies.answers` leaves it out of the figures.
    """
    study = standing.study
    submission_id = submission_id or uuid4()
    if assignment.annotations.filter(submission_id=submission_id).exists():
        assignment.refresh_from_db(fields=["state", "revision"])
        return
    _refuse_if_closed(study)
    if standing.user.is_participant:
        check_may_answer(assignment)
    if assignment.task.practice_id and assignment.state == Assignment.State.SUBMITTED:
        raise Conflict("This practice key has been answered, and cannot be revised.")
    scheme = study.scheme
    if scheme_version not in (None, scheme.version):
        raise Conflict("The study’s bases or questions have changed. Reload the page to see them.")
    if scheme.asks_patterns and patterns is None:
        raise UserError("This study asks for patterns too. For “no pattern”, send an empty list.")
    if patterns and not scheme.asks_patterns:
        raise UserError("This study asks questions only, and takes no patterns.")
    patterns = patterns or []
    _check_rows(assignment, patterns)
    order = row_order(assignment)
    checked = check_patterns(
        [{**pattern, "ranks": [order[row] for row in pattern["rows"]]} for pattern in patterns],
        len(order),
        study.basis_rule,
    )
    responses = scheme.check_responses(responses or {})
    if ids := ids_of(assignment.member):
        checked = [one._replace(description=masked(one.description, ids)) for one in checked]
        typed = responses.keys() & {q.name for q in scheme.questions if not q.values}
        responses |= {name: masked(str(responses[name]), ids) for name in typed}
        details["note"] = masked(details.get("note", ""), ids)
    finished = {"state": Assignment.State.SUBMITTED, "reserved_until": None}
    _write(assignment, revision, writer, draft=None, skip_reason="", **finished)
    annotation = assignment.annotations.create(
        submission_id=submission_id,
        guideline=_guideline(standing, guideline_version),
        unblinded=standing.unblinded,
        responses=responses,
        **{name: getattr(assignment, name) for name in SHOWN},
        **details,
    )
    Pattern.objects.bulk_create(Pattern(annotation=annotation, **p._asdict()) for p in checked)


def skip(
    assignment: Assignment, standing: Standing, revision: int, reason: str, writer: str = ""
) -> None:
    """Pass the task on to the others. Its draft stays, since a skipped task can be taken up."""
    reason = masked(reason, ids_of(assignment.member))
    if assignment.state == Assignment.State.SKIPPED and assignment.skip_reason == reason:
        return
    _refuse_if_closed(standing.study)
    if assignment.state == Assignment.State.SUBMITTED:
        raise Conflict("This key has been answered, so it cannot be skipped. Revise it instead.")
    finished = {"state": Assignment.State.SKIPPED, "reserved_until": None}
    _write(assignment, revision, writer, skip_reason=reason, **finished)


def _write(assignment: Assignment, revision: int, writer: str, **fields: Any) -> None:
    fields |= {"revision": revision + 1, "writer": writer}
    latest = Assignment.objects.filter(pk=assignment.pk, revision=revision)
    # The first test ties the write to the state that the caller read and checked.
    if revision != assignment.revision or not latest.update(**fields):
        raise Conflict(
            f"Revision {revision} of this answer is not the latest, so nothing was written. "
            "Read the assignment again for its revision."
        )
    for name, value in fields.items():
        setattr(assignment, name, value)


def _check_rows(assignment: Assignment, patterns: Patterns) -> None:
    size = task_size(assignment.task)
    for number, pattern in enumerate(patterns, 1):
        if strays := [row for row in pattern["rows"] if not 0 <= row < size]:
            raise UserError(
                f"Pattern {number} names row {strays[0]}, but rows run from 0 to {size - 1}."
            )


def _guideline(standing: Standing, version: int | None) -> Guideline:
    if version in (None, standing.guideline.version):
        return standing.guideline
    if guideline := standing.study.guidelines.filter(version=version).first():
        return guideline
    raise UserError(
        f"The guideline has no version {version}. Its latest is {standing.guideline.version}."
    )


def _refuse_if_closed(study: Study) -> None:
    if study.state == Study.State.CLOSED:
        raise Conflict("The study is closed and takes no more answers. Your draft is kept.")
