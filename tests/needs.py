"""Things that some tests need and a fresh clone may lack."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
REFERENCE = Path(os.environ.get("KEYLORE_REFERENCE_DATA") or ROOT / "reference-data")
"""Public data that is no part of the project. Only benchmarks and `reference` tests read it."""

_REMEDIES = {
    "Chromium": "apt install chromium-headless-shell, or name a Chrome in KEYLORE_CHROMIUM",
    "Docker Compose": "apt install docker-compose; no engine is needed",
    "Firefox": "apt install firefox-esr",
    "PostgreSQL": "apt install postgresql, or brew install postgresql",
    "Redis": "apt install redis-server, or brew install redis",
}


def missing(program):
    """Skip for want of a program. CI installs them all, so there it is a failure."""
    import pytest  # Here, because the benchmarks read this module where there is no pytest.

    reason = f"{program} is not installed: {_REMEDIES[program]}"
    if os.environ.get("KEYLORE_REQUIRE_TOOLS"):
        pytest.fail(reason)
    pytest.skip(reason)
