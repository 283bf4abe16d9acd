"""Every sentence of the methods is true of the study's history, and none is missing."""

import random
import re

import pytest
from django.db import transaction

from annotate.reports.labels import StudyData
from annotate.reports.methods import methods_sentences
from annotate.reports.overview import overview
from annotate.reports.questions import question_results
from annotate.reports.selection import Selection
from tests.annotate.reports import plain_methods
from tests.annotate.reports.histories import History
from tests.support import factories

pytestmark = [pytest.mark.django_db, pytest.mark.slow]
SEEDS = (4, 5, 23, 39)
"""Few that between them make nearly every claim. Try `range(60)` after changing the text."""
HARD_CLAIMS = {
    *("unlabelled", "cut", "dropped", "one layer", "hand-picked", "guidelines", "adjudicated"),
    *("model rater", "sometimes the next token", "screen unknown", "undone", "everyone"),
    *("questions", "correction 0", "scale trend", "responses to decoys", "question α"),
}


def claims_checked(log, source, everyone):
    data, selection = StudyData(log.study, with_excluded=everyone), Selection(source)
    result = overview(data, selection)
    wanted = plain_methods.expected(log, source, everyone)
    # A statistic is described just when the results give it.
    if result.distribution.trend.rho.value is not None:
        within = "" if result.distribution.trend.rho.low is None else ", with .* within layers"
        wanted["trend"] = f"The depth trend is .* 1,999 permutations{within}."
    if data.select(selection).of_real_keys and any(c.decoy and c.keys for c in result.controls):
        wanted["decoy test"] = "Keys’ coverage is set against .* 1,999 permutations of Welch’s t."
    if result.agreement.shared_keys and result.distribution.overall.keys:
        resampled = result.agreement.observed.low is not None
        wanted["agreement"] = r"Agreement is .*\)" + (", with .*" if resampled else ".")
    asked = question_results(data, selection)
    said = methods_sentences(data.select(selection), selection, result, questions=asked)
    for shape in wanted.values():
        found = [sentence for sentence in said if re.fullmatch(shape, sentence)]
        assert len(found) == 1, (source, everyone, shape, said)
        said.remove(found[0])
    assert said == [], (source, everyone)
    return wanted.keys()


def test_each_sentence_is_true_of_random_histories(api):
    people = [factories.user(f"person{n}") for n in range(3)]
    model = factories.user("model1", is_model=True)
    admins = {seen: factories.user(f"admin-{seen}", "admin") for seen in (False, True)}
    run = factories.run()
    run.keys.filter(layer=0, index=100).update(flags=["dead"])
    run.keys.filter(layer=1, index=100).update(size=2)
    claims = set()
    for seed in SEEDS:
        rng = random.Random(seed)
        with transaction.atomic():
            log = History(rng, run, people, model, admins, api).live(rng.choice([4, 20, 40]))
            log.study.refresh_from_db()
            final = ["adjudicated", "adjudicated_only"] if log.adjudicated else []
            for source in ("people", "models", *final):
                claims |= claims_checked(log, source, everyone=False)
            if log.exclusions:
                claims |= claims_checked(log, "people", everyone=True)
            transaction.set_rollback(True)
    assert claims >= HARD_CLAIMS
