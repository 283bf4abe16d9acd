"""Which keys the figures are of, and how they were chosen."""

from collections import Counter
from collections.abc import Iterator

from annotate.reports.labels import Labels, StudyKey
from annotate.reports.methods.wording import counted, in_ranges, listed, span, were
from annotate.runs.mining_method import precision
from annotate.runs.models import Run
from annotate.scheme import MIN_PREFIXES
from annotate.studies.models import Assignment, Study
from mining import __version__

_PICKED, _SAMPLED, _UNKNOWN = "hand-picked", "sampled at random within layers", ""


def described_keys(used: Labels) -> list[StudyKey]:
    """Those in the figures or, until there are any, those that wait to be labelled."""
    keys = used.data.keys
    return [keys[place] for place in used.labelled] or [key for key in keys if not key.decoy]


def sentences(used: Labels) -> Iterator[str]:
    study, keys = used.data.study, described_keys(used)
    what = f"{counted(len(keys), 'feed-forward key')} of {_model(study.run, keys)}"
    where = f"{_layers(study.run, keys)}, " if keys else ""
    verb = "studied" if len(used.labelled) else "chose"
    yield f"Following Geva et al. (2021), we {verb} {what}, {where}with {_tool(study)}."
    if keys:
        yield from _choice(study, keys)
    if len(used.labelled):
        yield from _unlabelled(study, keys)


def _unlabelled(study: Study, keys: list[StudyKey]) -> Iterator[str]:
    held = study.tasks.filter(key__decoy="").count()
    if rest := held - len(keys):
        skips = Assignment.objects.filter(
            task__study=study,
            task__key__decoy="",
            state=Assignment.State.SKIPPED,
            member__user__is_model=False,
        )
        skipped = len(set(skips.values_list("task", flat=True)) - {key.task for key in keys})
        why = f" ({skipped:,} skipped by an annotator)" if skipped else ""
        yield (
            f"The study held {held:,} keys, of which {rest:,} {'has' if rest == 1 else 'have'} no "
            f"answer in these figures{why}."
        )


def _model(run: Run, keys: list[StudyKey]) -> str:
    revision = run.revision and f"revision {run.revision[:12]}"
    details = ", ".join(filter(None, [revision, precision(run, (key.scored_in for key in keys))]))
    return f"{run.model} ({details})" if details else run.model


def _tool(study: Study) -> str:
    miner = study.run.provenance.versions.get("keylore", __version__)
    return f"Keylore {__version__}" + ("" if miner == __version__ else f" (mined with {miner})")


def _layers(run: Run, keys: list[StudyKey]) -> str:
    per_layer = Counter(key.layer for key in keys)
    each = span(list(per_layer.values()))
    # For a file that does not say, `run.layers` is only as deep as its deepest key.
    depth = run.layers if run.provenance.layers or not run.imported else 0
    if depth == 1:
        return "in its only layer"
    if len(per_layer) == depth:
        return f"{each} in each of its {depth:,} layers"
    named = in_ranges(per_layer)
    if len(per_layer) == 1:
        return f"in layer {named}{f' of its {depth:,}' if depth else ''} (counted from 0)"
    some = f"{len(per_layer):,}{f' of its {depth:,}' if depth else ''}"
    return f"{each} in each of {some} layers ({named}, counted from 0)"


def _choice(study: Study, keys: list[StudyKey]) -> Iterator[str]:
    stated = study.run.provenance
    others = study.run.keys.filter(decoy="").exclude(tasks__study=study)
    left = others.values_list("layer", "flags", "size")
    dead = sum("dead" in flags for _, flags, _ in left)
    small = sum("dead" not in flags and size < MIN_PREFIXES for _, flags, size in left)
    in_part = {layer for layer, flags, size in left if "dead" not in flags and size >= MIN_PREFIXES}

    def way(key: StudyKey) -> str:
        if stated.named_keys or key.hand_picked:
            return _PICKED
        # Where release 1 took all that a layer had, it made no choice of its own.
        known = key.hand_picked is not None or key.layer not in in_part
        return _SAMPLED if known and (stated.keys_per_layer or not study.run.imported) else _UNKNOWN

    ways = Counter(map(way, keys))
    if ways[_UNKNOWN] == len(keys):
        yield "How the keys were chosen was not recorded."
    elif len(ways) == 1:
        yield f"The {'key was' if len(keys) == 1 else 'keys were'} {next(iter(ways))}."
    else:
        parts = [f"{ways[w]:,} {were(ways[w])} {w}" for w in (_PICKED, _SAMPLED) if ways[w]]
        unknown = f"; for {ways[_UNKNOWN]:,}, how was not recorded" if ways[_UNKNOWN] else ""
        yield f"Of these, {listed(parts)}{unknown}."
    if ways[_PICKED]:
        yield "Figures that include hand-picked keys do not estimate those of a whole layer."
    if ways[_PICKED] == len(keys):
        return
    mined = study.run.keys.filter(decoy="").count()
    for count, which in (
        (dead, "were never active on the corpus"),
        (small, f"had fewer than {MIN_PREFIXES} distinct prefixes"),
    ):
        if count:
            yield f"Keys that {which} were left out: {count:,} of the {mined:,} mined."
