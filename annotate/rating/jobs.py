"""Estimating, starting and cancelling a model rater. Pages, the API and the command share it."""

import os
import re
import socket
from dataclasses import asdict, dataclass
from itertools import count
from statistics import fmean

import psutil
from django.db import transaction
from django.db.models import QuerySet
from django.template.defaultfilters import pluralize
from django.utils import timezone

from annotate.accounts.models import User
from annotate.accounts.people import add_model_rater
from annotate.rating.labelling import Labelling
from annotate.rating.models import LOST, RatingJob
from annotate.rating.options import Options, Order
from annotate.rating.prompts import estimated_tokens
from annotate.rating.verifying import Verifying
from annotate.rating.work import Left, Work
from annotate.runs.engine.leases import lease_end
from annotate.runs.models import Job
from annotate.studies.guidelines import current_guideline
from annotate.studies.locks import lock_study
from annotate.studies.members import add_members
from annotate.studies.models import Guideline, Member, Study
from annotate.web.errors import Conflict
from mining.errors import UserError


@dataclass(frozen=True)
class Estimate:
    requests: int
    """If no reply needs asking again."""
    tasks: int
    extra_keys: int
    answered: int
    """By this rater already. They are not asked again."""
    prompt_tokens: int
    completion_tokens: int
    summary: str
    notes: list[str]


def jobs_of(study: Study) -> QuerySet[RatingJob]:
    return RatingJob.objects.filter(member__study=study)


def work_of(member: Member, kind: str, guideline: Guideline, options: Options) -> Work:
    if kind == RatingJob.Work.VERIFY:
        return Verifying(member)
    return Labelling(member, guideline, options)


def estimate(study: Study, order: Order) -> Estimate:
    """What `start` would ask for now, or why it would refuse. It writes and sends nothing."""
    earlier = _earlier(study, order)
    # One that has never been started has no rows, and nor has the id 0.
    member = earlier.member if earlier else Member(0, study=study, user=User(0, is_model=True))
    guideline = _guideline(study, order)
    work = work_of(member, _kind(order), guideline, order.options)
    left = work.left()
    requests = min(left.tasks + left.extra, order.options.trial or left.tasks + left.extra)
    each = fmean(map(estimated_tokens, left.prompts or [""])) + estimated_tokens(work.instructions)
    reply = min(work.usual_reply, order.options.reply_tokens)
    notes = []
    if earlier and (earlier.endpoint, earlier.model) != (order.endpoint, order.model):
        notes.append(
            f"This continues “{order.name}”, which was last {earlier.model} at "
            f"{earlier.endpoint}. For a rater of its own, give it another name."
        )
    if guideline != current_guideline(study):
        notes.append(
            f"“{order.name}” keeps version {guideline.version} of the guideline, so that all its "
            "answers are alike. For the latest version, give the rater another name."
        )
    if order.verify:
        notes.append("People’s descriptions are sent too, without their names.")
    if left.extra and not study.asks_patterns:
        notes.append(
            "Assisted estimates are of patterns, and this study asks for none. Its report will "
            "not use the keys beyond its own."
        )
    if 0 < (cap := order.options.token_cap) < requests * (each + reply):
        keys = max(1, round(cap / (each + reply)))
        notes.append(f"The cap will stop it after about {keys:,} request{pluralize(keys)}.")
    sizes = left.tasks, left.extra, left.done
    tokens = round(requests * each), requests * reply
    return Estimate(requests, *sizes, *tokens, _summary(left, order), notes)


def _summary(left: Left, order: Order) -> str:
    if order.verify:
        parts = f"up to {left.tasks:,} key{pluralize(left.tasks)} that people have finished"
    else:
        parts = f"{left.tasks:,} of the study’s tasks and {left.extra:,} more of the run’s keys"
    done = f" Answered already: {left.done:,}." if left.done else ""
    return f"Left to ask: {parts}.{done}"


def start(study: Study, order: Order, by: User | None = None, *, here: bool = False) -> RatingJob:
    """Queue it for a worker, or with `here` hold it for this process to `run`."""
    total = estimate(study, order).requests
    with transaction.atomic():
        study = lock_study(study)
        earlier = _earlier(study, order)
        member = earlier.member if earlier else _new_rater(study, order, by)
        end(member.rating_jobs.all(), Job.State.FAILED, LOST)
        guideline, kind = _guideline(study, order), _kind(order)
        return member.rating_jobs.create(
            name=order.name,
            work=kind,
            endpoint=order.endpoint,
            model=order.model,
            options=asdict(order.options),
            guideline=guideline,
            instructions=work_of(member, kind, guideline, order.options).instructions,
            total=total,
            created_by=by,
            **(held_here() if here else {}),
        )


def held_here() -> dict[str, object]:
    worker = f"{socket.gethostname()}:{os.getpid()}"
    return {"state": Job.State.RUNNING, "worker": worker, "lease_until": lease_end()}


def cancel(job: RatingJob) -> None:
    """Replies that are under way are still kept."""
    if not end(RatingJob.objects.filter(pk=job.pk), Job.State.CANCELLED):
        raise Conflict("That job has already ended.")
    job.refresh_from_db()


def end(jobs: QuerySet[RatingJob], state: Job.State, error: str = "") -> int:
    return jobs.filter(state__in=Job.ACTIVE).update(
        state=state, error=error, finished_at=timezone.now(), lease_until=None
    )


def _kind(order: Order) -> str:
    return RatingJob.Work.VERIFY if order.verify else RatingJob.Work.LABEL


def _answering(study: Study, order: Order) -> QuerySet[RatingJob]:
    """The rater's jobs that gave an answer.

    It must go on as they began. It is asked about people's keys first, so any later change would
    pass, in an assisted estimate, for a difference between those keys and the run's others.
    """
    return jobs_of(study).filter(name=order.name, work=_kind(order), answered__gt=0)


def _guideline(study: Study, order: Order) -> Guideline:
    first = None if order.verify else _answering(study, order).first()
    return first.guideline if first else current_guideline(study)


def _earlier(study: Study, order: Order) -> RatingJob | None:
    """The last job of the rater that `order` names. It raises if the rater cannot start."""
    if study.state == Study.State.CLOSED:
        raise Conflict("The study is closed. Reopen it first, and pause it to keep people out.")
    if order.verify and not study.asks_patterns:
        raise UserError("This study asks questions only, so it has no descriptions to verify.")
    job = jobs_of(study).filter(name=order.name, work=_kind(order)).last()
    if job and (job.member.excluded or not job.member.active):
        raise UserError(
            f"“{job}” has been excluded or removed. Undo that, or give the rater another name."
        )
    if other := _answering(study, order).exclude(model=order.model).first():
        raise UserError(
            f"“{other}” has answered as {other.model}, and a rater is one model. Give this one "
            "another name."
        )
    if job and job.is_active and not _has_ended(job.worker):
        raise Conflict(f"“{job}” is already {job.state}. Wait for it, or cancel it.")
    return job


def _has_ended(worker: str) -> bool:
    """So that a command which was killed can be run again before its lease is out."""
    host, _, pid = worker.rpartition(":")
    return host == socket.gethostname() and not psutil.pid_exists(int(pid))


def _new_rater(study: Study, order: Order, by: User | None) -> Member:
    """An account for each study and kind of work, since no request remembers another."""
    stem = re.sub(r"[^\w.+-]+", "-", order.name, flags=re.ASCII)[:100]
    stem += f"{'-verifier' if order.verify else ''}@study-{study.pk}"
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    free = next(name for name in names if not User.objects.filter(username=name).exists())
    return add_members(study, [add_model_rater(free)], by)[0]
