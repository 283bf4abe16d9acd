"""A header is read once, as a typed record, whatever an imported file put in it."""

import random
import re
from pathlib import Path

import pytest

import annotate
from mining.provenance import Provenance, Source
from tests.support import factories, studies

ODD = [None, True, -1, 1.5, 10**30, "", "<b>", [], [1], [[]], {}, {"hash": 7, "notes": "no"}]
FIELDS = [*Provenance.model_fields, "corpus", "layer_count"]


def test_a_run_and_an_analysis_read_alike():
    read = {"hash": "ab", "sentences": 4, "stopped_early": True, "notes": ["Cut."], "files": 1}
    run = Provenance.model_validate({"layers": 6, "corpus": read, "seed": 0, "sign": "negative"})
    analysis = Provenance.model_validate({"layer_count": 6, "source": read, "revision": None})
    assert run.layers == analysis.layers == 6
    assert run.source == analysis.source
    assert run.source == Source(hash="ab", sentences=4, stopped_early=True, notes=["Cut."])
    assert (run.seed, run.sign) == (0, "negative")
    assert (analysis.seed, analysis.sign, analysis.revision) == (None, "positive", "")


def test_an_odd_field_is_not_stated_and_spoils_no_other():
    header = {"sentences": True, "prefixes": 12, "seed": "7", "sign": [], "layers": 10**9}
    header["corpus"] = {"hash": "ab", "stopped_early": 1, "notes": "none"}
    assert Provenance.model_validate(header) == Provenance(prefixes=12, source=Source(hash="ab"))


@pytest.mark.parametrize("seed", range(3))
def test_a_run_with_an_odd_header_opens_everywhere(seed, admin, annotator, pages):
    rng = random.Random(seed)
    run = factories.run(layers=1, keys=1, header={name: rng.choice(ODD) for name in FIELDS})
    study = studies.study(run, state="closed")
    studies.submit(studies.key_tasks(study)[0], annotator, studies.pattern())
    for address in (
        run.get_absolute_url(),
        f"{run.get_absolute_url()}keys/",
        f"/api/v1/studies/{study.pk}/report/paper/",
        f"/api/v1/studies/{study.pk}/export/?format=huggingface",
    ):
        response = pages(admin).get(address)
        assert response.status_code == 200, address
        assert response.getvalue()


def test_nothing_else_looks_inside_a_header():
    root = Path(annotate.__file__).parent
    probing = re.compile(r"\b(job|run|result)\.header(\[|\.\w)|header__")
    found = [
        path
        for ending in ("py", "html")
        for path in root.rglob(f"*.{ending}")
        if "migrations" not in path.parts and probing.search(path.read_text(encoding="utf-8"))
    ]
    assert found == []
