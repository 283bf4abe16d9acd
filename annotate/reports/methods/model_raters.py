"""Which model each built-in rater was, how it was asked, and about what."""

from collections.abc import Iterator
from itertools import groupby
from operator import attrgetter

from annotate.rating.jobs import jobs_of
from annotate.rating.models import Exchange, RatingJob
from annotate.rating.superset import read_superset
from annotate.reports.labels import StudyData
from annotate.reports.methods.wording import counted, listed
from annotate.studies.models import Member


def sentences(data: StudyData) -> Iterator[str]:
    """Of one source. Only jobs that gave an answer are described."""
    jobs = jobs_of(data.study).filter(answered__gt=0).select_related("member")
    if not data.with_excluded:
        jobs = jobs.filter(member__excluded=False)
    for member, group in groupby(jobs.order_by("member", "id"), attrgetter("member")):
        own = list(group)
        was = listed(list(dict.fromkeys(map(_model, own))))
        if own[0].work == RatingJob.Work.VERIFY:
            yield f"The verifier {member} was {was}, given one {data.unit} a request."
            if lost := _unverified(data, member):
                yield f"Its scores omit {counted(lost, data.unit)} with no usable reply."
            continue
        found = read_superset(data.study, member, with_excluded=data.with_excluded)
        answered, failed = (
            [key for key in keys if key.run == data.run.pk]
            for keys in (found.answered, found.failed)
        )
        extra = sum(key.task is None for key in answered)
        drawn = f", {extra:,} of them drawn at random beyond the study’s own," if extra else ""
        revised = data.study.guidelines.count() > 1
        guideline = f"{f'version {own[0].guideline.version} of ' if revised else ''}the guideline"
        yield (
            f"The model rater {member} was {was}, given {guideline} and one {data.unit}’s "
            "shuffled prefixes a request, with no layer, heat map or practice. It answered for "
            f"{counted(len(answered), data.unit)}{drawn} and failed on {len(failed) or 'none'}."
        )


def _unverified(data: StudyData, member: Member) -> int:
    done = member.verifications.values("annotation__assignment__task__key")
    asked = Exchange.objects.filter(job__member=member, key__run=data.run)
    return len(set(asked.exclude(key__in=done).values_list("key", flat=True)))


def _model(job: RatingJob) -> str:
    replies = Exchange.objects.filter(job=job, error="").order_by("served_by")
    served = replies.exclude(served_by__in=["", job.model]).values_list("served_by", flat=True)
    details = [f"served as {listed(names)}"] if (names := list(served.distinct())) else []
    # An archive from elsewhere may record no settings.
    if job.options.get("reasoning"):
        details.append("the endpoint’s own temperature")
    elif "temperature" in job.options:
        details.append(f"temperature {job.options['temperature']}".removesuffix(".0"))
    if "attempts" in job.options:
        details.append(f"attempts at a valid answer: {job.options['attempts']} at most")
    return f"{job.model} ({'; '.join(details)})" if details else job.model
