"""A study's result on one page: the distribution, its controls, and what is still missing."""

from dataclasses import dataclass, replace

from annotate.reports.assisted import Assisted, assisted
from annotate.reports.controls import (
    Control,
    LayerBaseline,
    decoy_controls,
    last_token_baseline,
)
from annotate.reports.distribution import Distribution, distribution
from annotate.reports.findings import Findings, findings, models_instead
from annotate.reports.labels import StudyData
from annotate.reports.selection import MIN_DOCUMENTS, Selection, own_result
from annotate.reports.sensitivity import Shift, shift
from annotate.reports.verification import VerificationScore, verification_scores
from annotate.stats.agreement import Agreement, agreement
from annotate.studies.answers import Status

_LEFT_OUT = (Status.SURPLUS, Status.SUPERSEDED, Status.LATER, Status.MODEL, Status.EXCLUDED)


@dataclass(frozen=True)
class Overview:
    findings: Findings | None
    """The answer in plain sentences. None until a key has an answer about patterns.

    Where only models have answered it is theirs, and says so. No figure below is."""
    computed_from: str
    model_labelled: bool
    study_keys: int
    """The study's real keys, labelled or not."""
    missing: list[str]
    """What the study still lacks, in plain sentences."""
    distribution: Distribution
    assisted: Assisted | None
    not_assisted: list[str]
    """Why a model rater, or any predictor, gives no assisted estimates."""
    shift: Shift | None
    """How far this is from the study's own result. None for that result itself."""
    agreement: Agreement
    """Always among people, whichever answers the rest is computed from."""
    model_agreement: Agreement | None
    """Among model raters, where theirs is the study's own result: in the shipped example."""
    controls: list[Control]
    verification: list[VerificationScore]
    last_token_baseline: list[LayerBaseline]
    patterns: int
    few_document_patterns: int
    """Patterns drawn from fewer than 3 documents."""
    left_out: dict[str, int]
    """Answers that are kept, but enter none of people's figures, by status."""

    @property
    def own_agreement(self) -> Agreement:
        return self.model_agreement or self.agreement

    @property
    def agreeing(self) -> str:
        """Whom `own_agreement` is among."""
        return "model raters" if self.model_agreement else "annotators"


def overview(data: StudyData, selection: Selection | None = None) -> Overview:
    own = own_result(data.study)
    selection = selection or own
    of_people = Selection(rule=selection.rule, with_excluded=selection.with_excluded)
    labels = data.select(selection)
    people = labels if selection == of_people else data.select(of_people)
    among_people, verified = agreement(people.ratings), verification_scores(data)
    documents = [data.documents(one.key, p) for one in labels.of_real_keys for p in one.written]
    shares, controls = distribution(labels), decoy_controls(labels)
    helped, not_assisted = assisted(labels, selection)
    answer = findings(labels, selection, shares, among_people, controls, helped)
    if models := models_instead(data, selection):
        answer = overview(data, models).findings
    return Overview(
        findings=answer,
        computed_from=selection.describe(),
        model_labelled=selection.model_labelled,
        study_keys=int(data.real.sum()),
        missing=still_missing(data, verified),
        distribution=shares,
        assisted=helped,
        not_assisted=not_assisted,
        shift=None if selection == own else shift(labels, data.counting(own).select()),
        agreement=among_people,
        model_agreement=agreement(data.select(replace(own, rule=selection.rule)).ratings)
        if own.model_labelled
        else None,
        controls=controls,
        verification=verified,
        last_token_baseline=last_token_baseline(data),
        patterns=len(documents),
        few_document_patterns=sum(count < MIN_DOCUMENTS for count in documents),
        left_out={status.value: data.statuses[status] for status in _LEFT_OUT},
    )


def still_missing(data: StudyData, verified: list[VerificationScore] | None = None) -> list[str]:
    """Verification is spoken of only when its scores are given."""
    raters, unit = data.answered(own_result(data.study)), data.unit
    units = f"{unit.capitalize()}s"
    keys = list(zip(data.keys, raters.answers.tolist(), strict=True))
    real = [(key, answers) for key, answers in keys if not key.decoy]
    missing = []
    if bare := sum(not answers for _, answers in real):
        missing.append(f"{units} with no answer that counts: {bare:,} of {len(real):,}.")
    if short := sum(0 < answers < key.wanted for key, answers in real):
        missing.append(f"{units} that want another annotator: {short:,}.")
    if all(answers < 2 for _, answers in real):
        remedy = f" The settings ask for one a {unit}." * all(key.wanted < 2 for key, _ in real)
        missing.append(f"Agreement needs two people to answer the same {unit}.{remedy}")
    if undone := sum(bool(key.decoy) and not answers for key, answers in keys):
        missing.append(f"Decoys with no answer: {undone:,}.")
    if verified is not None and data.study.verification and all(s.model_labelled for s in verified):
        missing.append("Nobody has done the verification round.")
    return missing
