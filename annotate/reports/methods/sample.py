"""Which keys the figures are of, and how they were chosen."""

from collections import Counter
from collections.abc import Iterator

from django.db.models import F

from annotate.reports.labels import Labels, StudyKey
from annotate.reports.methods.wording import counted, in_ranges, listed, span, were
from annotate.runs.mining_method import full_unit_name, precision
from annotate.runs.models import Run
from annotate.studies.models import Assignment, Study
from annotate.studies.sampling_frame import fewest_sampled
from mining import __version__

_PICKED, _SAMPLED, _UNKNOWN = "hand-picked", "sampled at random within layers", ""


def described_keys(used: Labels) -> list[StudyKey]:
    """Those in the figures or, until there are any, those that wait to be labelled."""
    keys = used.data.keys
    return [keys[place] for place in used.labelled] or [key for key in keys if not key.decoy]


def sentences(used: Labels) -> Iterator[str]:
    study, run, keys = used.data.study, used.data.run, described_keys(used)
    what = f"{counted(len(keys), full_unit_name(run))} of {_model(run, keys)}"
    where = f"{_layers(run, keys)}, " if keys else ""
    verb = "studied" if len(used.labelled) else "chose"
    yield f"Following Geva et al. (2021), we {verb} {what}, {where}with {_tool(run)}."
    if keys:
        yield from _choice(study, run, keys)
    if len(used.labelled):
        yield from _unlabelled(study, run, keys)


def _unlabelled(study: Study, run: Run, keys: list[StudyKey]) -> Iterator[str]:
    held = study.tasks.filter(key__run=run, key__decoy="").count()
    if rest := held - len(keys):
        skips = Assignment.objects.filter(
            task__study=study,
            task__key__run=run,
            task__key__decoy="",
            state=Assignment.State.SKIPPED,
            member__user__is_model=False,
        )
        skipped = len(set(skips.values_list("task", flat=True)) - {key.task for key in keys})
        why = f" ({skipped:,} skipped by an annotator)" if skipped else ""
        yield (
            f"The study held {held:,} {run.unit_name}s, of which {rest:,} "
            f"{'has' if rest == 1 else 'have'} no answer in these figures{why}."
        )


def _model(run: Run, keys: list[StudyKey]) -> str:
    revision = run.revision and f"revision {run.revision[:12]}"
    details = ", ".join(filter(None, [revision, precision(run, (key.scored_in for key in keys))]))
    return f"{run.model} ({details})" if details else run.model


def _tool(run: Run) -> str:
    miner = run.provenance.versions.get("keylore", __version__)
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


def _choice(study: Study, run: Run, keys: list[StudyKey]) -> Iterator[str]:
    stated, unit, fewest = run.provenance, run.unit_name, fewest_sampled(study, run)
    others = run.keys.filter(decoy="").exclude(tasks__study=study)
    left = others.values_list("layer", "flags", F("size") - F("inactive"))
    dead = sum("dead" in flags for _, flags, _ in left)
    small = sum("dead" not in flags and size < fewest for _, flags, size in left)
    in_part = {layer for layer, flags, size in left if "dead" not in flags and size >= fewest}

    def way(key: StudyKey) -> str:
        if stated.named_keys or key.hand_picked:
            return _PICKED
        # Where release 1 took all that a layer had, it made no choice of its own.
        known = key.hand_picked is not None or key.layer not in in_part
        return _SAMPLED if known and (stated.keys_per_layer or not run.imported) else _UNKNOWN

    ways = Counter(map(way, keys))
    if ways[_UNKNOWN] == len(keys):
        yield f"How the {unit}s were chosen was not recorded."
    elif len(ways) == 1:
        yield f"The {unit}{' was' if len(keys) == 1 else 's were'} {next(iter(ways))}."
    else:
        parts = [f"{ways[w]:,} {were(ways[w])} {w}" for w in (_PICKED, _SAMPLED) if ways[w]]
        unknown = f"; for {ways[_UNKNOWN]:,}, how was not recorded" if ways[_UNKNOWN] else ""
        yield f"Of these, {listed(parts)}{unknown}."
    if ways[_PICKED]:
        yield f"Figures that include hand-picked {unit}s do not estimate those of a whole layer."
    if ways[_PICKED] == len(keys):
        return
    mined = run.keys.filter(decoy="").count()
    for count, which in (
        (dead, "were never active on the corpus"),
        (small, f"had fewer than {fewest} distinct active prefixes"),
    ):
        if count:
            left_out = f"were left out: {count:,} of the {mined:,} mined"
            yield f"{unit.capitalize()}s that {which} {left_out}."
