"""Time and peak memory of each export, for a study of 1,600 keys × 3 annotators and ten times that.

Each export is a `keylore export` process of its own, so its figures include starting Python.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from benchmarks import harness

TARGET_MB = 300
EXPORTS = {
    "csv": ["--format=csv"],
    "jsonl": ["--format=jsonl"],
    "parquet": ["--format=parquet"],
    "huggingface": ["--format=huggingface"],
    "archive": ["--format=archive"],
}
_BUILD = (
    "from annotate.cli.django import setup; setup();"
    "from benchmarks.synthetic import build_study; build_study({keys}, 3)"
)


def measure(*arguments: object) -> dict[str, float]:
    began = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"Failed: {arguments}")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    seconds, busy = time.perf_counter() - began, usage.ru_utime + usage.ru_stime
    return {"seconds": seconds, "cpu_seconds": busy, "peak_mb": peak / 1e6}


def measure_study(number: int, keys: int, folder: Path) -> dict[str, Any]:
    # Built in a child, since a process starts with its parent's peak memory as its own.
    measure("-c", _BUILD.format(keys=keys))
    figures = {}
    for name, flags in EXPORTS.items():
        out = folder / f"{name}.zip"
        figures[name] = measure("-m", "annotate", "export", number, *flags, "--out", out)
        figures[name]["file_mb"] = out.stat().st_size / 1e6
    if number == 1:
        figures["backup"] = measure("-m", "annotate", "backup", folder / "backup.zip")
        figures["import"] = measure("-m", "annotate", "import", folder / "archive.zip")
    return figures


def main() -> None:
    parser = harness.arguments(__doc__)
    parser.add_argument("--keys", type=int, nargs="+", help="other sizes of study")
    args = parser.parse_args()
    sizes = args.keys or ([160] if args.quick else [1600, 16_000])
    with harness.installation() as home:
        # The first is also backed up and imported, which makes study 2.
        studies = {
            f"{keys} keys": measure_study(place + 2 if place else 1, keys, home)
            for place, keys in enumerate(sizes)
        }
    peak = max(study[name]["peak_mb"] for study in studies.values() for name in EXPORTS)
    harness.report(studies | {"export_peak_mb": peak, "target_mb": TARGET_MB}, args.json)


if __name__ == "__main__":
    main()
