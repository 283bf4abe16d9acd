"""Putting the verification round to a model rater. It needs no round for people to be on."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

from annotate.labelling import verification
from annotate.rating import prompts
from annotate.rating.models import RatingJob
from annotate.rating.replies import read_rows
from annotate.rating.work import SAMPLE, Left, Question
from annotate.runs.keys import ensure_triggers
from annotate.runs.models import Key
from annotate.studies.models import Member, Pattern, Study, Verification


class Verifying:
    """A failure is known by its exchanges, and leaves the key unverified."""

    instructions = prompts.VERIFYING_INSTRUCTIONS
    schema = prompts.verifying_schema()
    usual_reply = 40

    def __init__(self, member: Member) -> None:
        self.member = member

    def left(self) -> Left:
        sample = [question.prompt for question in islice(self.questions(), SAMPLE)]
        done = self.member.verifications.count()
        return Left(len(verification.unverified(self.member)), 0, done, sample)

    def prepare(self) -> int:
        runs = self.member.study.runs
        ensure_triggers(Key.objects.filter(run__in=runs, decoy=Key.Decoy.RANDOM_PREFIXES))
        return len(verification.unverified(self.member))

    def questions(self) -> Iterator[Question]:
        keys = dict(self.member.study.tasks.values_list("id", "key"))
        tried = set(self.member.rating_jobs.values_list("exchanges__key", flat=True))
        waiting = verification.unverified(self.member)
        for task, annotation in sorted(waiting, key=lambda one: keys[one[0]] in tried):
            written = Pattern.objects.filter(annotation=annotation)
            # None are left of an answer that has been erased since the job began.
            descriptions = list(written.values_list("description", flat=True))
            if descriptions and (sheet := verification.draw_sheet(self.member, task, annotation)):
                prompt = prompts.sorting_prompt(descriptions, verification.rows_to_sort(sheet))
                read = partial(read_rows, size=len(sheet.prefixes))
                keep = partial(self._keep, sheet)
                yield Question(keys[task], prompt, [], read, keep, annotation=annotation)

    def _keep(self, sheet: Verification, job: RatingJob, rows: list[int]) -> None:
        """A cancelled job's last reply may come after the next job's, which stands."""
        closed = Study.objects.filter(pk=self.member.study_id, state=Study.State.CLOSED)
        if not (closed or self.member.verifications.filter(annotation=sheet.annotation_id)):
            sheet.pk = None  # In case an outage has undone an earlier try.
            sheet.save()
            verification.submit(sheet, rows)
