"""Timing `keylore analyze` as a user meets it: imports and loading the model included."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

MODEL = "openai-community/gpt2"


def timed_analysis(kind: str, model: str, flags: list[str]) -> tuple[float, dict[str, Any]]:
    with tempfile.TemporaryDirectory(prefix="keylore-bench-") as folder:
        out = Path(folder, "result.json")
        command = ["analyze", kind, "--model", model, "--out", str(out), *flags]
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", "annotate", *command], check=True, stdout=sys.stderr)
        return time.perf_counter() - start, json.loads(out.read_bytes())
