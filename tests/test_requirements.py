import shutil
import subprocess
import sys

import pytest
from packaging.requirements import Requirement

from tests.needs import ROOT


@pytest.mark.parametrize(
    ("kernel", "torch"),
    [
        ("#1 SMP PREEMPT_DYNAMIC Debian 6.1.153-1 (2025-09-20)", "==2.13.0"),
        ("Darwin Kernel Version 21.6.0: Mon Jun 24 00:56:10 PDT 2024", "==2.11.0"),
        ("Darwin Kernel Version 22.6.0: Mon Apr 22 20:49:37 PDT 2024", "==2.11.0"),
        ("Darwin Kernel Version 23.6.0: Mon Jul 29 21:14:30 PDT 2024", "==2.13.0"),
    ],
)
def test_each_system_gets_one_torch_that_is_built_for_it(kernel, torch):
    lines = (ROOT / "requirements.txt").read_text(encoding="utf-8").splitlines()
    pins = [Requirement(line) for line in lines if line.startswith("torch=")]
    assert [str(p.specifier) for p in pins if p.marker.evaluate({"platform_version": kernel})] == [
        torch
    ]


def test_an_intel_mac_is_told_before_anything_is_installed(tmp_path):
    (tmp_path / "scripts").mkdir()
    script = shutil.copy(ROOT / "scripts/install", tmp_path / "scripts")
    (programs := tmp_path / ".venv/bin").mkdir(parents=True)
    for name in ("python", "pip"):
        (programs / name).symlink_to(sys.executable)
    intel = "system = lambda: 'Darwin'\nmachine = lambda: 'x86_64'\n"
    (tmp_path / "platform.py").write_text(intel, encoding="utf-8")
    refused = subprocess.run([script], capture_output=True, encoding="utf-8")
    assert refused.returncode == 1
    assert "Intel Macs: use Docker" in refused.stderr
