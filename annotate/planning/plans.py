"""The plan of a study that exists, or of one that a form describes. Nothing here writes."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

from django.db.models import Count

from annotate.reports.findings import Spreads, own_spreads
from annotate.reports.labels import StudyData
from annotate.reports.remembered import remembered
from annotate.runs.models import Run
from annotate.stats.assumptions import Assumptions, Overlap
from annotate.stats.planning import Effort, Plan, effort, plan_of
from annotate.stats.power import Sample
from annotate.studies.models import Study
from annotate.studies.progress import study_progress
from annotate.studies.sampling import draw_keys
from annotate.studies.sampling_frame import frame_of


@dataclass(frozen=True)
class StudyPlan:
    assumptions: Assumptions
    measured: list[str]
    """The assumptions that come from the study's own answers."""
    plan: Plan | None
    """Once all its keys are labelled. None if it asks for no patterns, and so has no trend."""
    left: Effort
    """For the answers that it still wants."""
    addition: Effort | None
    """For the keys that would bring it to the target power."""
    spare_keys_per_layer: int
    """How many more the run has in each of the study's layers."""


def study_plan(
    study: Study, given: Mapping[str, Any], run_id: int | None = None, *, blind: bool = False
) -> StudyPlan:
    """An assumption that is not `given` is the study's own, or else the default.

    A reader who is `blind` gets no own spread: a change in it would tell a key from a decoy. In a
    mixed study the power is that of one source, and the work is that of all.
    """
    run, progress = study.source(run_id).run, study_progress(study)
    spreads = None if blind or "spread" in given else _spreads(study, run)
    found = {"spread": spreads and spreads.score, "seconds_per_key": progress.median_seconds}
    own = {name: value for name, value in found.items() if value and name not in given}
    assumed, overlap = Assumptions(**{**given, **own}), overlap_of(study)
    sample, plan, addition = sample_of(study, run), None, None
    if study.asks_patterns:
        shallow = spreads.shallow if spreads else None
        plan = plan_of(
            sample, overlap, assumed, answers=progress.answers_wanted, share_spread=shallow
        )
        if plan.more_keys_per_layer:
            keys = plan.more_keys_per_layer * len(sample) * len(study.runs)
            addition = effort(round(keys * overlap.answers_per_key), overlap, assumed)
    left = effort(max(progress.answers_wanted - progress.answers_counted, 0), overlap, assumed)
    held = dict.fromkeys(study.tasks.filter(key__run=run).values_list("key", flat=True), "")
    return StudyPlan(assumed, list(own), plan, left, addition, _spare(study, run, held, sample))


def draft_plan(
    study: Study,
    assumed: Assumptions,
    keys_per_layer: int | None,
    layers: Collection[int],
    keys: Collection[tuple[int, int]],
) -> tuple[StudyPlan, Sample]:
    """Of a study that is not saved, from the very draw that would make it.

    In a mixed study the power is that of the source with the fewest keys.
    """
    draw = draw_keys(study, {}, keys_per_layer, layers, keys)
    drawn = set(draw.keys)
    samples = {
        run: Counter(
            at for key, at in run.keys.order_by().values_list("id", "layer") if key in drawn
        )
        for run in study.runs
    }
    run, sample = min(samples.items(), key=lambda source: source[1].total())
    overlap = overlap_of(study)
    # The run may have fewer decoys than the study's share asks for.
    answers = round(len(draw.everything) * replace(overlap, decoy_share=0).answers_per_key)
    plan = plan_of(sample, overlap, assumed, answers=answers) if study.asks_patterns else None
    spare = _spare(study, run, dict.fromkeys(draw.keys, ""), sample)
    return StudyPlan(assumed, [], plan, effort(answers, overlap, assumed), None, spare), sample


def sample_of(study: Study, run: Run) -> Sample:
    tasks = study.tasks.filter(key__run=run, key__decoy="", excluded=False)
    return dict(tasks.order_by().values_list("key__layer").annotate(Count("id")))


def overlap_of(study: Study) -> Overlap:
    return Overlap(study.annotators_per_key, study.overlap_share, study.decoy_share)


def _spreads(study: Study, run: Run) -> Spreads | None:
    def compute(study: Study) -> Spreads | None:
        return own_spreads(StudyData(study, run=run.pk).select())

    return remembered(study, ("spreads", run.pk), compute) if study.asks_patterns else None


def _spare(study: Study, run: Run, held: dict[int, str], sample: Sample) -> int:
    frame = frame_of(study, run, held, sample)
    return min((len(frame.get(layer, ())) for layer in sample), default=0)
