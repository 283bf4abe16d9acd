"""Recall over the 180 shipped facts, with its knock-outs. It fails if attributions miss by 1e-3.

Every fact is kept, however low it ranks, so that all of them take both passes.
"""

import sys

from annotate.paths import FIXTURES
from benchmarks.analysing import MODEL, timed_analysis
from benchmarks.harness import arguments, report

TARGET_SECONDS = 30
TOLERANCE = 1e-3


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--model", default=MODEL)
    args = parser.parse_args()
    facts = FIXTURES / "facts" / ("capital.json" if args.quick else "")
    seconds, result = timed_analysis(
        "recall", args.model, ["--facts", str(facts), "--top-rank", "0"]
    )
    relations = result["relations"]
    ranks = [fact["rank"] for relation in relations for fact in relation["facts"]]
    error = max(relation["largest_error"] for relation in relations)
    figures = {
        "model": args.model,
        "facts": len(ranks),
        "in_top_10": sum(rank <= 10 for rank in ranks),
        "seconds": seconds,
        "target_seconds": TARGET_SECONDS,
        "largest_error_in_millionths": error * 1e6,
    }
    report(figures, args.json)
    if error > TOLERANCE:
        sys.exit(f"Attributions miss a centred logit by {error:.2g}.")


if __name__ == "__main__":
    main()
