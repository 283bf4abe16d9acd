"""A key's expert and its firing rate: shown to those who read results, and never to a rater."""

import pytest

from annotate.reports.reading import read_experts, read_paper
from annotate.web.filters import rate
from tests.annotate.mixed.conftest import key_run
from tests.annotate.mixed.test_report import table
from tests.support import studies
from tests.support.unblinding import see_everything


def test_keys_are_shown_and_grouped_with_their_experts(admin, annotator, pages, api):
    # Layer 0 is dense. In layer 1, keys 100 and 107 are expert 10's, and 114 and 121 are shared.
    layout = [{"layer": 1, "count": 11, "width": 10, "shared_keys": 20}]
    run = key_run(header={"experts": layout})
    run.keys.update(active_share=0.0000123)
    study = studies.study(run)
    claimed = api(annotator).post(f"/api/v1/labelling/studies/{study.pk}/claim/")
    assert claimed.json()["assignment"] and "expert" not in claimed.text
    for size, task in enumerate(studies.key_tasks(study), 3):
        studies.submit(task, annotator, studies.pattern(ranks=range(size)))

    result = read_experts(study, {}).result
    assert {one.group: 25 * one.coverage.value for one in result.groups} == pytest.approx(
        {"Dense layers": 4.5, "Routed experts": 7.5, "Shared experts": 9.5}
    )
    found = [(one.layer, one.expert, one.keys) for one in result.experts]
    assert found == [(1, "expert 10", 2), (1, "shared expert", 2)]
    methods = read_paper(study, {}).result.methods
    assert "In layer 1 the block is a mixture of 11 routed experts and a shared one." in methods
    exported = [row["expert"] for row in table(study, "keys") if row["unit"]]
    assert exported == [""] * 4 + ["expert 10"] * 2 + ["shared expert"] * 2

    see_everything(admin)
    report = f"/studies/{study.pk}/report/"
    assert "expert=shared+expert" in pages(admin).get(f"{report}experts/").text
    listed = api(admin).get(f"/api/v1{report}keys/?expert=expert 10").json()["results"]
    assert [key["index"] for key in listed] == [100, 107]
    for page in (f"{report}keys/", f"/runs/{run.pk}/keys/", f"/runs/{run.pk}/keys/1/107/"):
        text = pages(admin).get(page).text
        assert "Expert 10" in text and "0.0012%" in text


def test_a_rare_units_firing_rate_is_not_rounded_to_nothing():
    shares = (1, 0.1234, 0.01, 0.00456, 1.5e-7, 0, None)
    assert list(map(rate, shares)) == ["100.0%", "12.3%", "1.0%", "0.46%", "0.000015%", "0%", "–"]
