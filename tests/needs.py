"""Things that some tests need and a fresh clone may lack."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
REFERENCE = Path(os.environ.get("KEYLORE_REFERENCE_DATA", ROOT.parent / "shared" / "data"))


def reference(relative):
    """A file of public reference data, which is not part of the project. Skips without it."""
    import pytest  # Here, because the benchmarks read this module where there is no pytest.

    path = REFERENCE / relative
    if not path.exists():
        pytest.skip(f"no reference data: set KEYLORE_REFERENCE_DATA to a folder with {relative}")
    return path


def missing(what):
    """Skip for want of a program. CI installs them all, so there it is a failure."""
    import pytest

    if os.environ.get("KEYLORE_REQUIRE_TOOLS"):
        pytest.fail(f"{what} is not installed")
    pytest.skip(f"{what} is not installed")
