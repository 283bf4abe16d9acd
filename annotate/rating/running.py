"""Running a model rater's job. Threads wait for the endpoint, and only the caller's writes."""

import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from itertools import islice
from queue import Empty, SimpleQueue
from typing import Any

from django.db import connection, transaction
from django.db.models import F
from django.db.models.functions import Now

from annotate.rating import jobs
from annotate.rating.api_key import api_key_for
from annotate.rating.endpoint import Endpoint, Reply
from annotate.rating.models import LOST, Exchange, RatingJob
from annotate.rating.options import Options
from annotate.rating.prompts import corrected, estimated_tokens
from annotate.rating.work import Question
from annotate.runs.engine import leases, outages
from annotate.runs.engine.outages import persistently
from annotate.runs.models import Job
from annotate.studies.locks import lock_study
from annotate.studies.models import Annotation, Member, Study
from mining.errors import UserError

OUTAGES_IN_A_ROW = 8
"""So many new keys with no reply at all, one after another, end the job."""
_BEAT_SECONDS = 0.5


@dataclass
class _Outcome:
    question: Question
    exchanges: list[tuple[str, Reply]] = field(default_factory=list)
    answer: Any = None
    failed: bool = False
    """With no answer either, the key was given up for no fault of its own, and still waits."""


def run(job: RatingJob, api_key: str, progress: Callable[[RatingJob], None] | None = None) -> None:
    """To its end, which `job` then shows. The job must be held by this process."""
    row = RatingJob.objects.filter(pk=job.pk)
    try:
        _Run(job, api_key, progress or (lambda job: None)).to_the_end()
    except UserError as error:
        jobs.end(row, Job.State.FAILED, str(error))
    except Exception:
        jobs.end(row, Job.State.FAILED, "Something went wrong in Keylore. Its log says what.")
        raise
    finally:
        # Only Ctrl-C or a signal leaves it active.
        jobs.end(row, Job.State.CANCELLED)
        job.refresh_from_db()


def run_next() -> bool:
    """Run the oldest job that waits, if there is one."""
    lost = RatingJob.objects.filter(state=Job.State.RUNNING, lease_until__lt=Now())
    if lost.exists():
        jobs.end(lost, Job.State.FAILED, LOST)
    queued = RatingJob.objects.filter(state=Job.State.QUEUED).exclude(created_by=None)
    job = queued.first()
    if job and queued.filter(pk=job.pk).update(**jobs.held_here()):
        try:
            api_key = api_key_for(job.endpoint)
        except UserError as error:
            jobs.end(RatingJob.objects.filter(pk=job.pk), Job.State.FAILED, str(error))
        else:
            run(job, api_key)
    return job is not None


def keep_rating(stop: threading.Event) -> None:
    """For a thread of a worker. Rating only waits for replies, so it runs beside a GPU's job."""
    while not stop.wait(leases.beat_seconds()):
        try:
            while run_next():
                pass
        except Exception as error:
            outages.note(error, "A model rater")
    connection.close()


class _Run:
    def __init__(self, job: RatingJob, api_key: str, progress: Callable[[RatingJob], None]) -> None:
        self.job, self.progress, self.options = job, progress, Options(**job.options)
        self.row = RatingJob.objects.filter(pk=job.pk)
        member = Member.objects.select_related("study").get(pk=job.member_id)
        self.work = jobs.work_of(member, job.work, job.guideline, self.options)
        self.scheme = member.study.scheme.version
        self.endpoint = Endpoint(job.endpoint, job.model, api_key, self.options, member.study.seed)
        self.outcomes: SimpleQueue[_Outcome | BaseException] = SimpleQueue()
        self.tried = set(Exchange.objects.filter(job__member=member).values_list("key", flat=True))
        self.stopped = threading.Event()
        self.spent = self.outages = 0
        self.fault, self.last_outage, self.beaten = "", "", 0.0

    def to_the_end(self) -> None:
        left = self.work.prepare()
        # The study's questions may have changed while the job was queued.
        total = min(left, self.options.trial or left)
        self.row.update(total=total, instructions=self.work.instructions)
        questions = islice(self.work.questions(), self.options.trial or None)
        under_way, cap = 0, self.options.token_cap
        with closing(self.endpoint):
            while True:
                persistently(self._beat)
                room = self.options.concurrency - under_way
                if self.stopped.is_set() or 0 < cap <= self.spent:
                    room = 0
                for question in islice(questions, room):
                    # A daemon, so that Ctrl-C need not wait for a reply.
                    threading.Thread(target=self._ask, args=(question,), daemon=True).start()
                    under_way += 1
                if not under_way:
                    break
                with suppress(Empty):
                    self._take(self.outcomes.get(timeout=_BEAT_SECONDS))
                    under_way -= 1
        self._finish()

    def _beat(self) -> None:
        """Keep the lease, and notice what should stop the job."""
        self.job.refresh_from_db()
        self.progress(self.job)
        member = Member.objects.select_related("study").get(pk=self.job.member_id)
        if self.job.state != Job.State.RUNNING:
            self.stopped.set()
        elif member.study.state == Study.State.CLOSED:
            self._stop("The study was closed.")
        elif member.study.scheme.version != self.scheme:
            self._stop("The study’s bases or questions were changed.")
        elif member.excluded or not member.active:
            self._stop("The rater was excluded or removed.")
        if time.monotonic() - self.beaten >= leases.beat_seconds():
            self.beaten = time.monotonic()
            self.row.filter(state=Job.State.RUNNING).update(lease_until=leases.lease_end())

    def _stop(self, fault: str) -> None:
        self.fault = self.fault or fault
        self.stopped.set()

    def _ask(self, question: Question) -> None:
        try:
            self.outcomes.put(self._attempts(question))
        except BaseException as error:
            self.outcomes.put(error)

    def _attempts(self, question: Question) -> _Outcome:
        outcome, prompt = _Outcome(question), question.prompt
        for attempt in range(self.options.attempts):
            if attempt and self.stopped.is_set():
                return outcome
            reply = self.endpoint.ask(self.work.instructions, prompt, self.work.schema)
            outcome.exchanges.append((prompt, reply))
            if reply.garbled:
                continue
            if reply.outage:
                # The client has already tried again.
                outcome.failed = not reply.fatal
                return outcome
            try:
                if reply.finish_reason in ("length", "content_filter"):
                    raise UserError("The reply was cut off before its end.")
                outcome.answer = question.read(reply.text)
            except UserError as error:
                reply.error = str(error)
                prompt = corrected(question.prompt, reply.error)
            else:
                return outcome
        outcome.failed = True
        return outcome

    def _take(self, outcome: _Outcome | BaseException) -> None:
        if isinstance(outcome, BaseException):
            raise outcome
        persistently(lambda: self._save(outcome))
        for prompt, reply in outcome.exchanges:
            # An endpoint that counts no tokens must not slip past the cap.
            guess = 0 if reply.outage else estimated_tokens(self.work.instructions + prompt)
            self.spent += reply.prompt_tokens or guess
            self.spent += reply.completion_tokens or estimated_tokens(reply.text)
        last = outcome.exchanges[-1][1]
        # Keys that failed before come last. Some always will, and must not keep out the others.
        is_new = outcome.question.key not in self.tried
        self.outages = self.outages + is_new if last.outage else 0
        self.last_outage = last.outage
        if last.fatal:
            self._stop(last.outage)
        elif self.outages >= OUTAGES_IN_A_ROW:
            self._stop(f"{OUTAGES_IN_A_ROW} keys in a row got no reply. {last.outage}")

    @transaction.atomic
    def _save(self, outcome: _Outcome) -> None:
        lock_study(self.job.member.study)
        question, replies = outcome.question, [reply for _, reply in outcome.exchanges]
        if question.annotation and not Annotation.objects.filter(pk=question.annotation).exists():
            return  # It was erased while the request was under way.
        Exchange.objects.bulk_create(
            Exchange(
                job=self.job,
                key_id=question.key,
                annotation_id=question.annotation,
                attempt=attempt,
                prompt=prompt,
                ranks=question.ranks,
                reply=reply.text,
                finish_reason=reply.finish_reason,
                served_by=reply.served_by,
                prompt_tokens=reply.prompt_tokens,
                completion_tokens=reply.completion_tokens,
                error=reply.error,
            )
            for attempt, (prompt, reply) in enumerate(outcome.exchanges, 1)
        )
        if outcome.answer is not None:
            question.keep(self.job, outcome.answer)
        elif outcome.failed:
            question.fail(self.job, replies[-1].error)
        added = {
            "answered": outcome.answer is not None,
            "failed": outcome.failed,
            "prompt_tokens": sum(reply.prompt_tokens or 0 for reply in replies),
            "completion_tokens": sum(reply.completion_tokens or 0 for reply in replies),
        }
        self.row.update(**{name: F(name) + int(more) for name, more in added.items()})
        if self.options.json_schema and not self.endpoint.sends_schema:
            self.row.update(options=self.job.options | {"json_schema": False})

    def _finish(self) -> None:
        job = self.job
        if job.failed and not job.member.rating_jobs.filter(answered__gt=0).exists():
            self._stop(f"No request gave a usable answer. {self.last_outage}".strip())
        if self.fault:
            raise UserError(self.fault)
        capped = job.asked < job.total and 0 < self.options.token_cap <= self.spent
        if not (capped or self.stopped.is_set()):
            # A key may prove to have too few prefixes to verify.
            self.row.update(total=job.asked)
        jobs.end(self.row, Job.State.DONE, "It stopped at its cap on tokens." if capped else "")
