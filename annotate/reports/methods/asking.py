"""What raters were asked beside patterns, how its wording was corrected, and its statistics."""

from collections.abc import Iterator, Sequence

from django.utils import dateformat, timezone

from annotate.questions import Question, QuestionType
from annotate.reports.labels import Labels
from annotate.reports.methods.wording import counted, listed
from annotate.reports.questions import QuestionResult
from annotate.stats.differences import PERMUTATIONS
from annotate.stats.intervals import RESAMPLES
from annotate.studies.models import Annotation, Event


def sentences(labels: Labels) -> Iterator[str]:
    """`labels` are the answers behind the figures."""
    study, answers = labels.data.study, labels.of_real_keys
    if questions := study.scheme.questions:
        given = [labels.data.responses(label) for label in answers]
        parts = [_described(q, sum(q.name in one for one in given), len(given)) for q in questions]
        yield f"They were {'also ' * study.asks_patterns}asked {'; '.join(parts)}."
    counting = {label.annotation for label in answers}
    made = Annotation.objects.filter(assignment__task__study=study)
    for event in study.events.filter(action=Event.Action.WORDING):
        earlier = made.filter(submitted_at__lt=event.at).values_list("id", flat=True)
        # One made before every answer that counts changed nothing that those raters read.
        if count := len(counting.intersection(earlier)):
            day = dateformat.format(timezone.localtime(event.at), "j F Y")
            changes = event.summary.replace("Corrected ", "we corrected ", 1)
            yield (
                f"The wording is given as it now stands: on {day}, after {count:,} of "
                f"{counted(len(counting), 'answer')}, {changes}"
            )


def _described(question: Question, responses: int, answers: int) -> str:
    values = [question.label(value) for value in question.values]
    if question.type == QuestionType.SCALE:
        between = [label for label in values[1:-1] if "(" in label]
        form = f"on a scale from {values[0]} to {values[-1]}"
        form += f", by way of {listed(between)}" if between else ""
    elif question.type == QuestionType.CHOICE:
        form = f"as a choice among {listed([f'“{value}”' for value in values])}"
    else:
        form = "in free text"
    optional = f" (optional, and given in {responses:,} of {counted(answers, 'answer')})"
    return f"“{question.text}”, {form}{'' if question.required else optional}"


def statistics(results: Sequence[QuestionResult], unit: str) -> Iterator[str]:
    """Only those that the results give."""
    measured = [question for question in results if question.labels]
    sources = [one for question in measured for one in question.sources if one.overall.keys]
    if not sources:
        return
    intervals = ""
    if any(one.overall.keys > 1 for one in sources):
        intervals = f", with Wilson intervals at the {unit}s’ effective sample size"
        intervals += " (a scale is taken as running from 0 to 1)" * any(o.trend for o in sources)
    yield f"Responses are averaged over a {unit}’s raters and then over {unit}s{intervals}."
    if tested := [one.trend for one in sources if one.trend and one.trend.p_value is not None]:
        within = f", with an interval from {RESAMPLES:,} bootstrap resamples within layers"
        yield (
            f"A scale’s trend is Spearman’s ρ between a {unit}’s layer and its mean, tested with "
            f"{tested[0].permutations:,} permutations"
            f"{within * any(trend.rho.low is not None for trend in tested)}."
        )
    compared = ["decoys"] * any(decoys.gaps for one in sources for decoys in one.decoys)
    compared += ["other sources"] * any(question.between_sources for question in measured)
    if compared:
        yield (
            f"Responses are set against those to {listed(compared)} by the difference, with "
            f"Newcombe’s interval and {PERMUTATIONS:,} permutations of Welch’s t, not adjusted for "
            "the number of comparisons."
        )
    if shared := [one.agreement for one in sources if one.agreement and one.agreement.shared_keys]:
        forms = {"ordinal": "ordinal for a scale", "nominal": "nominal for a choice"}
        levels = [text for level, text in forms.items() if any(a.level == level for a in shared)]
        resampled = f", with intervals from {RESAMPLES:,} bootstrap resamples of {unit}s"
        yield (
            f"Agreement on a question is Krippendorff’s α among annotators, {listed(levels)}"
            f"{resampled * any(one.krippendorff_alpha.low is not None for one in shared)}."
        )
