"""Time and peak memory of each export, for a study of 1,600 keys × 3 annotators and ten times that.

Each export is a `keylore export` process of its own, so its figures include starting Python.
The static site is built from a study of 2,000 keys, with no report kept from before.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from benchmarks import harness

TARGET_MB = 300
SITE_KEYS, SITE_TARGET_SECONDS = 2000, 60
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


def measure_site(keys: int) -> dict[str, float]:
    with harness.installation() as home:
        measure("-c", _BUILD.format(keys=keys))
        figures = measure("-m", "annotate", "export", 1, "--format=site", "--out", home / "site")
        size = sum(path.stat().st_size for path in (home / "site").rglob("*") if path.is_file())
        pages = len(list((home / "site" / "keys").iterdir()))
    return figures | {"keys": pages, "folder_mb": size / 1e6, "target_seconds": SITE_TARGET_SECONDS}


def main() -> None:
    parser = harness.arguments(__doc__)
    parser.add_argument("--keys", type=int, nargs="+", help="other sizes of study")
    parser.add_argument("--site-only", action="store_true", help="measure only the static site")
    args = parser.parse_args()
    site = {"site": harness.apart(measure_site, 160 if args.quick else SITE_KEYS)}
    if args.site_only:
        return harness.report(site, args.json)
    sizes = args.keys or ([160] if args.quick else [1600, 16_000])
    with harness.installation() as home:
        # The first is also backed up and imported, which makes study 2.
        studies = {
            f"{keys} keys": measure_study(place + 2 if place else 1, keys, home)
            for place, keys in enumerate(sizes)
        }
    peak = max(study[name]["peak_mb"] for study in studies.values() for name in EXPORTS)
    return harness.report(
        studies | site | {"export_peak_mb": peak, "target_mb": TARGET_MB}, args.json
    )


if __name__ == "__main__":
    main()
