"""Text for a paper: methods and results, filled in from the study's settings and answers."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from django.template.defaultfilters import pluralize

from annotate.reports import latex
from annotate.reports.agreement import pattern_summary
from annotate.reports.labels import Labels, StudyData
from annotate.reports.overview import Overview, overview
from annotate.reports.selection import Selection
from annotate.runs.models import Key
from annotate.scheme import MIN_PREFIXES, Scheme
from annotate.stats.estimate import Estimate
from annotate.stats.intervals import RESAMPLES
from annotate.studies.models import Annotation
from mining import __version__


@dataclass(frozen=True)
class PaperText:
    methods: str
    results: str
    latex_text: str
    """Both paragraphs, escaped for LaTeX."""
    latex_table: str
    missing: list[str]
    """What the study still lacks. The text describes it as it stands."""


def paper_text(data: StudyData, selection: Selection) -> PaperText:
    result, people = overview(data, selection), data.select(Selection(rule=selection.rule))
    methods = " ".join(
        [*_mining(data), *_labelling(people, selection), *_controls(data), *_statistics(result)]
    )
    results = " ".join(_results(result, people, selection))
    return PaperText(
        methods=methods,
        results=results,
        latex_text=f"{latex.escape(methods)}\n\n{latex.escape(results)}\n",
        latex_table=latex.distribution_table(data.study, result, selection),
        missing=result.missing,
    )


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{pluralize(number)}"


def _span(numbers: Sequence[int]) -> str:
    low, high = min(numbers, default=0), max(numbers, default=0)
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"


def _listed(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def _with_interval(estimate: Estimate, style: str) -> str:
    interval = estimate.interval_text(style)
    if not interval:
        return estimate.text(style)
    about = "approximate " if estimate.approximate else ""
    return f"{estimate.text(style)} ({about}95% interval {interval})"


def _mining(data: StudyData) -> Iterator[str]:
    run, keys = data.study.run, [key for key in data.keys if not key.decoy]
    stated = run.provenance
    per_layer = Counter(key.layer for key in keys)
    layers = "each" if len(per_layer) == data.layers else f"each of {len(per_layer)}"
    rescored = stated.scored_in == "float32" != run.dtype
    precision = (
        f"{run.dtype}, with the kept prefixes rescored in float32" if rescored else run.dtype
    )
    revision = f"revision {run.revision[:12]}, " if run.revision else ""
    yield (
        f"Following Geva et al. (2021), we studied {_counted(len(keys), 'feed-forward key')} of "
        f"{run.model} ({revision}{precision}), {_span(list(per_layer.values()))} in "
        f"{layers} of its {_counted(data.layers, 'layer')}, with Keylore {__version__}."
    )
    corpus = run.corpus.name if run.corpus else "the corpus"
    if stated.source.stopped_early:
        corpus = f"the start of {corpus}"
    counts = {"sentences": stated.sentences, "prefixes": stated.prefixes}
    size = [f"{count:,} {name}" for name, count in counts.items() if count is not None]
    end = "lowest" if stated.sign == "negative" else "highest"
    yield (
        f"Every sentence prefix of {corpus}{f' ({_listed(size)})' if size else ''} was scored at "
        f"its last token, and each key kept the {_span([key.size for key in keys])} distinct "
        f"prefixes with the {end} memory coefficients, at most one from a sentence."
    )
    others = run.keys.filter(decoy="").exclude(tasks__study=data.study)
    if dead := sum("dead" in flags for flags in others.values_list("flags", flat=True)):
        yield (
            f"Keys that were never active on the corpus were left out: {dead:,} of the "
            f"{run.keys.filter(decoy='').count():,} mined."
        )
    mined_with = "" if stated.seed is None else f"{stated.seed} for mining and "
    yield f"The random seed was {mined_with}{data.study.seed} for the study."


def _labelling(people: Labels, selection: Selection) -> Iterator[str]:
    study, labels = people.data.study, people.of_real_keys
    if not labels:
        yield "No key has an answer that counts yet."
        return
    answers = people.answers[people.labelled].tolist()
    shared = sum(count > 1 for count in answers)
    overlap = f", with two or more on {shared:,}" if 0 < shared < len(answers) else ""
    yield (
        f"In all, {_counted(len(people.raters), 'annotator')} labelled "
        f"{_counted(len(answers), 'key')} ({_span(answers)} a key{overlap}). They saw each key’s "
        "prefixes in shuffled order, without its layer or anyone else’s answer, and wrote any "
        f"number of patterns, each shallow or semantic and covering at least {MIN_PREFIXES} "
        "prefixes."
    )
    counting = {label.annotation for label in labels}
    made = Annotation.objects.filter(assignment__task__study=study)
    rows = [row for row in made.values_list("id", "guideline", "aids") if row[0] in counting]
    versions = len({guideline for _, guideline, _ in rows})
    yield f"They followed a written guideline{f' ({versions} versions)' if versions > 1 else ''}."
    practice = made.filter(assignment__task__practice__isnull=False)
    practised = {*practice.values_list("assignment__member__pseudonym", flat=True)}
    if count := len(practised.intersection(people.raters)):
        who = "All" if count == len(people.raters) else f"{count:,} of them"
        yield f"{who} did practice keys with feedback."
    options = {"per-token coefficients": study.show_coefficients}
    options["the next token"] = study.show_next_tokens
    if shown := [name for name, on in options.items() if on]:
        yield f"They were shown {_listed(shown)}."
    if aided := sum(bool(aids) for _, _, aids in rows):
        total = _counted(len(rows), "answer")
        yield f"Selection aids, such as search, were used in {aided:,} of {total}."
    if any(pattern.basis for label in labels for pattern in label.written):
        yield _rule(study.scheme.under(selection.rule))


def _rule(scheme: Scheme) -> str:
    bases = {kind: [basis.label.lower() for basis in bases] for kind, bases in scheme.by_kind}
    parts = [f"{_listed(names)} as {kind}" for kind, names in bases.items() if names]
    return f"Where an annotator named a pattern’s basis, we counted {', and '.join(parts)}."


def _controls(data: StudyData) -> Iterator[str]:
    held = Counter(key.decoy for key in data.keys)
    kinds = []
    if count := held[Key.Decoy.RANDOM_PREFIXES]:
        kinds.append(f"{_counted(count, 'set')} of random prefixes")
    if count := held[Key.Decoy.RANDOM_DIRECTION]:
        kinds.append(f"the top prefixes of {_counted(count, 'random direction')}")
    if kinds:
        yield f"As controls (Bolukbasi et al., 2021), we mixed in {_listed(kinds)}, unmarked."


def _statistics(result: Overview) -> Iterator[str]:
    if any(not score.model_labelled for score in result.verification):
        yield (
            "In a verification round, someone who had not labelled a key read only its "
            "descriptions and sorted unseen prefixes of that key from random ones."
        )
    yield (
        "Shares are averaged over a key’s answers and then over keys, with Wilson intervals at "
        "the keys’ effective sample size. The depth trend is Spearman’s ρ between a key’s layer "
        "and its semantic-only minus shallow-only share, tested with "
        f"{result.distribution.trend.permutations:,} permutations."
    )
    if result.agreement.shared_keys:
        yield (
            "Agreement is on each prefix’s category (shallow only, semantic only, both or not "
            f"covered), with intervals from {RESAMPLES:,} bootstrap resamples of keys."
        )


def _results(result: Overview, people: Labels, selection: Selection) -> Iterator[str]:
    shares, agreement = result.distribution.overall, result.agreement
    if not shares.keys:
        yield "There are no results yet."
        return
    if selection != Selection():
        yield f"These shares are computed from: {selection.describe()}."
    yield (
        f"Over {_counted(shares.keys, 'key')}, {_with_interval(shares.shallow, '.0%')} of prefixes "
        f"were in shallow patterns only, {_with_interval(shares.semantic, '.0%')} in semantic "
        f"ones only, {shares.both.text('.0%')} in both and {shares.not_covered.text('.0%')} in "
        f"none, with {shares.patterns_per_key.text('.1f')} patterns a key."
    )
    yield result.distribution.trend_sentence
    if agreement.shared_keys:
        yield (
            f"On {_counted(agreement.shared_keys, 'shared key')}, Krippendorff’s α among "
            f"annotators was {_with_interval(agreement.krippendorff_alpha, '.2f')}, observed "
            f"agreement {agreement.observed.text('.0%')} and Gwet’s AC1 "
            f"{agreement.gwet_ac1.text()}; F1 over patterns matched at a Jaccard overlap of 0.5 "
            f"was {pattern_summary(people).f1.text()}."
        )
    else:
        yield "No key was labelled by two annotators, so agreement was not measured."
    if any(control.decoy and control.keys for control in result.controls):
        rates = [
            f"{one.label.lower()} (n = {one.keys:,}), a pattern was found "
            f"{one.any_pattern.text('.0%')} of the time and coverage was {one.coverage.text('.0%')}"
            for one in result.controls
            if one.keys
        ]
        yield f"Among {'; among '.join(rates)}."
    for score in result.verification:
        whose = "Model raters’ (model-labelled)" if score.model_labelled else "People’s"
        yield (
            f"{whose} balanced accuracy in verification was "
            f"{_with_interval(score.balanced_accuracy, '.2f')} over "
            f"{_counted(score.keys, 'key')}; chance is 0.5."
        )
