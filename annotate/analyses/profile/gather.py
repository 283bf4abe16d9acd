"""Finding the study and the analyses that make up a model's profile, and reading them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from django.urls import reverse
from rest_framework import serializers

from annotate.analyses.profile.measures import LABELS, MEASURES, PARTS
from annotate.analyses.profile.weights import Weights, find_weights, known_weights
from annotate.reports.distribution import distribution
from annotate.reports.labels import StudyData
from annotate.reports.selection import read_query
from annotate.runs.models import Job, Run
from annotate.runs.stores import read_result
from annotate.stats.estimate import Estimate
from annotate.studies.blinding import hiding
from annotate.studies.models import Study
from annotate.studies.shared_keys import drawing_on
from annotate.web.errors import Conflict
from annotate.web.reveals import AnyRequest
from mining.errors import UserError
from mining.key_space import KEY

State = Literal["ready", "partial", "waiting", "missing", "hidden"]
_SETTINGS = {"values": ["readout"], "attention": ["spacy"], "recall": ["top_rank"]}
"""Those that move a curve. A fact's template is in the hash of what was read."""


def _ids(about: str) -> serializers.ListField:
    child = serializers.IntegerField(min_value=1, max_value=2**63 - 1)
    return serializers.ListField(child=child, default=list, max_length=20, help_text=about)


class ProfileQuerySerializer(serializers.Serializer[Any]):
    model = serializers.ListField(
        child=serializers.CharField(allow_blank=True),
        default=list,
        max_length=2,
        error_messages={"max_length": "A profile lays at most two models over each other."},
        help_text="Once or twice, as `name` or `name@revision`. By default, the last one used.",
    )
    job = _ids("An analysis to use in place of the newest of its kind.")
    study = _ids("A study to use in place of the newest that has labels.")


@dataclass
class Part:
    name: str
    state: State = "missing"
    note: str = ""
    """What the figures rest on, or why there are none."""
    study: Study | None = None
    job: Job | None = None
    """The one that was read, is awaited or stopped."""
    choices: Sequence[Job | Study] = ()
    basis: tuple[object, ...] = ()
    """What another model's part must have too, for like to be compared with like."""
    curves: dict[str, list[Estimate]] = field(default_factory=dict)

    @property
    def title(self) -> str:
        return PARTS[self.name]

    @property
    def source(self) -> Job | Study | None:
        return self.study or self.job

    @property
    def page(self) -> str | None:
        if self.study:
            return reverse("studies:detail", args=[self.study.pk])
        return reverse("analyses:detail", args=[self.job.pk]) if self.job else None

    @property
    def can_queue(self) -> bool:
        return self.name != LABELS and self.state in ("missing", "partial")

    def read(self, source: Any) -> None:
        found = {one.name: one.read(source) for one in MEASURES if one.part == self.name}
        self.curves = {n: c for n, c in found.items() if any(y.value is not None for y in c)}
        self.state = "ready" if len(self.curves) == len(found) else "partial"


@dataclass(frozen=True)
class Profile:
    weights: Weights
    parts: list[Part]

    @property
    def curves(self) -> dict[str, list[Estimate]]:
        return {name: curve for part in self.parts for name, curve in part.curves.items()}


def profiled_studies(request: AnyRequest) -> list[Study]:
    """What a profile reveals. Labels that would cost a blinding are hidden until asked for."""
    parts = (part for profile in asked_profiles(request) for part in profile.parts)
    shown = ("ready", "partial", *(["hidden"] if "with_labels" in request.GET else []))
    return [part.study for part in parts if part.study and part.state in shown]


def asked_profiles(request: AnyRequest) -> list[Profile]:
    """Read once for a request, so that the view shows just what the guard was told of."""
    if "profiles" not in vars(request):
        vars(request)["profiles"] = _read_profiles(request)
    profiles: list[Profile] = vars(request)["profiles"]
    return profiles


def _read_profiles(request: AnyRequest) -> list[Profile]:
    asked, known = read_query(ProfileQuerySerializer, request.GET), known_weights()
    models = list(dict.fromkeys(find_weights(key, known) for key in asked["model"] if key))
    profiles = [
        Profile(
            weights,
            [_labels(request, weights, asked["study"]), *analyses_of(weights, asked["job"])],
        )
        for weights in models or known[:1]
    ]
    used = [part for profile in profiles for part in profile.parts]
    for name, ids in (("job", asked["job"]), ("study", asked["study"])):
        taken = {source.pk for part in used if (source := getattr(part, name))}
        if unused := [pk for pk in ids if pk not in taken]:
            raise UserError(
                f"This profile cannot use {name} {unused[0]}. It takes one study and one finished "
                "analysis of each kind for each of its models, and none that is archived."
            )
    return profiles


def unlike_parts(profiles: Sequence[Profile]) -> list[str]:
    """The parts that two models both have, but from different text or settings."""
    return [
        parts[0].title
        for parts in zip(*(profile.parts for profile in profiles), strict=True)
        if len({part.basis for part in parts if part.curves}) > 1
    ]


def analyses_of(weights: Weights, chosen: Collection[int] = ()) -> list[Part]:
    jobs = list(weights.jobs().filter(kind__in=PARTS, unit=KEY).select_related("corpus"))
    return [
        _analysis(kind, [job for job in jobs if job.kind == kind], chosen)
        for kind in PARTS
        if kind != LABELS
    ]


def _labels(request: AnyRequest, weights: Weights, chosen: Collection[int]) -> Part:
    listed = Study.objects.filter(archived=False) | Study.objects.filter(pk__in=chosen)
    of_model = listed.filter(drawing_on(Job.objects.filter(weights=weights.id)))
    studies = list(of_model.select_related("run").order_by("-id"))
    candidates = [study for study in studies if study.pk in chosen] or studies
    for study in candidates:
        # The other measures are of the model's own keys, so those come first.
        runs = (run for run in study.runs if run.weights == weights.id)
        run = min(runs, key=lambda one: one.unit != KEY)
        found = distribution(StudyData(study, run=run.pk).select())
        if not found.overall.keys:
            continue
        part = Part(LABELS, study=study, choices=studies)
        if hiding(request, study):
            part.state = "hidden"
            part.note = "Hidden, so that you can still label blind."
            return part
        part.read(found)
        part.note = f"{found.overall.keys:,} {run.unit_name}s{_end(run.sign)} labelled by people"
        part.basis = (_text_of(run), run.unit_name, run.sign, *sorted(study.basis_rule.items()))
        return part
    if candidates:
        note = "No person's answer counts yet."
        return Part(LABELS, "waiting", note, study=candidates[0], choices=studies)
    return Part(LABELS, note="No study is of this model.")


def _end(sign: str) -> str:
    return " of the negative end" if sign == "negative" else ""


def _text_of(run: Run) -> str:
    return run.provenance.source.hash or str(run.corpus_id)


def _analysis(kind: str, jobs: list[Job], chosen: Collection[int]) -> Part:
    done = [job for job in jobs if job.is_done]
    part = Part(kind, note="Not run yet.", choices=done)
    if done:
        part.job = next((job for job in done if job.pk in chosen), done[0])
        _read_analysis(part, part.job)
    elif jobs:
        part.job, part.note = jobs[0], jobs[0].error or "It was cancelled."
    active = next((job for job in jobs if job.is_active), None)
    if active and part.state != "ready" and not (part.job and part.job.pk in chosen):
        part.state, part.job = "waiting", active
        part.note = part.note if part.curves else ""
    return part


def _read_analysis(part: Part, job: Job) -> None:
    try:
        result = read_result(job)
    except Conflict as error:
        part.note = str(error)
        return
    part.read(result)
    part.note = _extent(part.name, result)
    settings = (result["options"].get(name) for name in _SETTINGS.get(part.name, ()))
    part.basis = (str(result["source"].get("hash")), result.get("sign"), *settings)


def _extent(kind: str, result: dict[str, Any]) -> str:
    if kind == "values":
        keys = sum(layer["scored"] for layer in result["layers"])
        return f"{keys:,} values{_end(result['sign'])}, {result['readout']} readout"
    if kind == "composition":
        return f"{result['prefixes']:,} prefixes"
    if kind == "attention":
        counts = result["counts"]
        parsed = {0: " with no parse", counts["sentences"]: ", parsed"}
        rest = parsed.get(counts["parsed"], f", {counts['parsed']:,} of them parsed")
        return f"{counts['sentences']:,} sentences{rest}"
    kept, facts = (
        sum(sizes)
        for sizes in zip(*((r["kept"], len(r["facts"])) for r in result["relations"]), strict=True)
    )
    return f"{kept:,} of {facts:,} facts kept"
