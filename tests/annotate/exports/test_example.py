import subprocess
import sys

import pytest

from tests.needs import ROOT
from tests.support.processes import Installation
from tests.support.tiny import tiny_model, tiny_sentences


@pytest.mark.processes
def test_the_documented_script_runs_against_a_real_server(tmp_path):
    model, corpus = tiny_model(tmp_path / "model"), tmp_path / "corpus.txt"
    corpus.write_text("\n\n".join(tiny_sentences(200)), encoding="utf-8")
    with Installation(tmp_path, HF_HUB_OFFLINE=1, no_proxy="*") as lab:
        lab.serve()
        admin = lab.admin()
        script = subprocess.run(
            [sys.executable, ROOT / "docs/examples/model_rater.py", lab.url, model, corpus],
            env=lab.environment | {"KEYLORE_TOKEN": admin.token},
            capture_output=True,
            text=True,
            encoding="utf-8",
        )
        assert script.returncode == 0, script.stderr
        layers = admin.job(1)["layers"]
        patterns = admin.get("/api/v1/studies/1/export/?format=csv&table=patterns").text
    headline, _, _, *rows = script.stdout.splitlines()
    assert headline == f"Study 1: {layers * 2 * 25} model-labelled prefixes"
    assert [sum(map(float, row.split()[1:])) for row in rows] == pytest.approx([1] * layers)
    assert "model-1,True,model,False,1,Ends with" in patterns
