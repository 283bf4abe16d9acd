"""That a study drew from several sources, what hid them from raters, and how they are compared."""

from collections.abc import Iterator

from annotate.reports.labels import Labels
from annotate.reports.methods.wording import listed
from annotate.stats.differences import PERMUTATIONS
from annotate.studies.models import Annotation
from annotate.studies.sources import of_one_model


def design(used: Labels) -> Iterator[str]:
    study = used.data.study
    names = [f"“{name}”" for _, name in study.sources]
    yield (
        f"The study drew from {len(names)} sources, {listed(names)}, whose tasks were mixed in "
        "random order, with no mark of their source or of shared documents."
    )
    if not of_one_model(study.runs):
        yield "Raters were shown words in place of the models’ tokens."
    counting = {label.annotation for label in used.of_real_keys}
    shaded = Annotation.objects.filter(assignment__task__study=study, shown_coefficients=True)
    if counting & set(shaded.values_list("id", flat=True)):
        yield (
            "Heat maps gave only the order of the coefficients, with ties broken at random, in "
            "the same shades for every task."
        )


def comparison(used: Labels) -> Iterator[str]:
    sources = {used.data.keys[place].run for place in used.labelled}
    if len(sources) > 1 and used.data.study.asks_patterns:
        yield (
            "Each source has its own figures and decoys. Sources are compared as independent "
            f"samples, with Newcombe’s intervals and, for shares, {PERMUTATIONS:,} permutations "
            "of Welch’s t, not adjusted for the number of comparisons."
        )
