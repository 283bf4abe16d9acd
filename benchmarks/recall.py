"""Recall over 150 shipped facts, with its knock-outs. It fails if attributions miss by 1e-3.

Every fact is kept, however low it ranks, so that all of them take both passes.
"""

import json
import sys
import tempfile
from pathlib import Path

from annotate.paths import FIXTURES
from benchmarks.analysing import MODEL, timed_analysis
from benchmarks.harness import arguments, report, spread

FACTS_A_RELATION = 25
TARGET_SECONDS = 30
TOLERANCE = 1e-3


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--model", default=MODEL)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="keylore-bench-") as folder:
        for path in (FIXTURES / "facts").glob("capital.json" if args.quick else "*.json"):
            relation = json.loads(path.read_bytes())
            del relation["samples"][FACTS_A_RELATION:]
            Path(folder, path.name).write_text(json.dumps(relation), encoding="utf-8")
        flags = ["--facts", folder, "--top-rank", "0"]
        runs = [timed_analysis("recall", args.model, flags) for _ in range(1 if args.quick else 3)]
    relations = runs[0][1]["relations"]
    ranks = [fact["rank"] for relation in relations for fact in relation["facts"]]
    error = max(relation["largest_error"] for relation in relations)
    figures = {
        "model": args.model,
        "facts": len(ranks),
        "in_top_10": sum(rank <= 10 for rank in ranks),
        "seconds": spread([seconds for seconds, _ in runs]),
        "target_seconds": TARGET_SECONDS,
        "largest_error_in_millionths": error * 1e6,
    }
    report(figures, args.json)
    if error > TOLERANCE:
        sys.exit(f"Attributions miss a centred logit by {error:.2g}.")


if __name__ == "__main__":
    main()
