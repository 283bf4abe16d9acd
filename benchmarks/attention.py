"""GPT-2's attention over the 1,000 sentences of UD English PUD: its time, and its figures.

It fails when a figure misses its reference, which comes from a plain float32 implementation.
"""

import sys
from statistics import mean
from typing import Any

from benchmarks.analysing import MODEL, timed_analysis
from benchmarks.harness import arguments, data_file, report

TARGET_SECONDS = 90
TOLERANCE = 0.01
REFERENCE = {
    "mean_null_share": 0.576,
    "head_for_nouns": "9.0",
    "its_share_to_nouns": 0.445,
    "mean_share_to_nouns": 0.208,
    "best_aligned_head": "4.11",
    "its_alignment": 0.348,
    "its_variability": 0.003,
    "best_aligned_layers": [2, 3, 4],
    "distance_with_entropy": 0.66,
    "distance_with_alignment": -0.63,
    "farthest_layers": [9, 10, 11],
    "farthest_head": "9.9",
}


def figures(result: dict[str, Any]) -> dict[str, Any]:
    heads = result["heads"]

    def name(head: dict[str, Any]) -> str:
        return f"{head['layer']}.{head['head']}"

    def top_layers(statistic: str) -> list[int]:
        totals = {
            layer: sum(head[statistic] for head in heads if head["layer"] == layer)
            for layer in range(result["layer_count"])
        }
        return sorted(sorted(totals, key=totals.__getitem__)[-3:])

    for_nouns = max(heads, key=lambda head: head["to_pos"]["NOUN"])
    aligned = max(heads, key=lambda head: head["dependency_alignment"])
    return {
        "mean_null_share": mean(head["null_share"] for head in heads),
        "head_for_nouns": name(for_nouns),
        "its_share_to_nouns": for_nouns["to_pos"]["NOUN"],
        "mean_share_to_nouns": mean(head["to_pos"]["NOUN"] for head in heads),
        "best_aligned_head": name(aligned),
        "its_alignment": aligned["dependency_alignment"],
        "its_variability": aligned["variability"],
        "best_aligned_layers": top_layers("dependency_alignment"),
        "distance_with_entropy": result["correlations"]["entropy"],
        "distance_with_alignment": result["correlations"]["dependency_alignment"],
        "farthest_layers": top_layers("distance"),
        "farthest_head": name(max(heads, key=lambda head: head["distance"])),
    }


def misses(found: dict[str, Any]) -> list[str]:
    return [
        f"{name} is {found[name]}, not {wanted}"
        for name, wanted in REFERENCE.items()
        if not (
            abs(found[name] - wanted) <= TOLERANCE
            if isinstance(wanted, float)
            else found[name] == wanted
        )
    ]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--model", default=MODEL, help="only GPT-2 is checked")
    args = parser.parse_args()
    treebank = data_file(args, "treebank/en_pud-ud-test.conllu")
    flags = ["--corpus", str(treebank), *(["--max-sentences", "40"] if args.quick else [])]
    seconds, result = timed_analysis("attention", args.model, flags)
    found = figures(result)
    checked = args.model == MODEL and not args.quick
    wrong = misses(found) if checked else []
    size = {name: result["counts"][name] for name in ("sentences", "tokens")}
    timing = {"seconds": seconds, "target_seconds": TARGET_SECONDS}
    verdict = {"matches_reference": not wrong if checked else None}
    report({"model": args.model, **size, **timing, "figures": found, **verdict}, args.json)
    if wrong:
        sys.exit("; ".join(wrong))


if __name__ == "__main__":
    main()
