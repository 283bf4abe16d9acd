"""Made-up results of ablation, values and composition, for a model of three layers."""

import json

from annotate.runs.results import import_analysis

MARKUP = '<img src=x onerror="alert(1)">'
FORMULA = "=1+1"


def _header(analysis, **options):
    return {
        "format": "keylore.analysis",
        "version": 1,
        "analysis": analysis,
        "model": "tests/tiny",
        "revision": None,
        "dtype": "float32",
        "layer_count": 3,
        "options": {"seed": 0, **options},
        "source": {"sentences": 1200, "hash": "ab" * 32},
        "versions": {"keylore": "1"},
    }


def ablation():
    def changes(layer):
        return {"first": -0.01 * layer, "last": -0.9 + 0.1 * layer, "random": -0.2}

    intervals = {"first": None, "last": [-1.0, -0.5], "random": [-0.3, -0.1]}
    return _header("ablation", max_keys=100, max_triggers=50) | {
        "sign": "positive",
        "layers": [
            {"layer": n, "keys": 1, "triggers": 40, **changes(n), "intervals": intervals}
            for n in range(3)
        ],
        "keys": [{"layer": n, "index": 7, "triggers": 40, **changes(n)} for n in range(3)],
        "too_short": 21,
        "too_weak": 9,
    }


def values():
    def layer(number, agreeing):
        return {
            "layer": number,
            "keys": 1100,
            "scored": 1000,
            "agreeing": agreeing,
            "agreement": agreeing / 1000,
            "shuffled_agreement": 0.0004,
            "median_rank": 900.5,
            "rank_quartiles": [10.0, 900.5, 4000.0],
            "intervals": {"agreement": [0.0, 0.05]},
        }

    surest = {"layer": 2, "probability": 0.25, "triggers": 48, "hits": 12, "precision": 0.25}
    return _header("values", readout="normed") | {
        "sign": "positive",
        "readout": "normed",
        "vocabulary_size": 5000,
        "layers": [layer(0, 0), layer(1, 35), layer(2, 10)],
        "confidence": [
            {"low": 0.001, "high": 0.01, "keys": 3000, "agreement": 0.015, "interval": [0, 0.02]},
            {"low": 0.01, "high": 0.25, "keys": 0, "agreement": None, "interval": None},
        ],
        "confident": [
            surest | {"index": 100 + 7 * n, "token": token}
            for n, token in enumerate([MARKUP, FORMULA, " 中文"])
        ],
        "promoted": {"vocabulary": [], "layers": []},
    }


def composition():
    def layer(number):
        return {
            "layer": number,
            "active": 0.2,
            "zero_agreement": 0.84 - 0.06 * number,
            "residual_matches_output": 0.07 + 0.32 * number,
            "output_probability": 0.2,
            "output_probability_quartiles": [0.01, 0.125, 0.3],
            **{"residual": 0.6, "agreement": 0.1, "ffn": 0.05, "composition": 0.25},
            "intervals": {"active": [0.19, 0.21]},
        }

    example = {"residual_token": " the", "ffn_token": "\n", "output_token": MARKUP}
    return _header("composition", prefixes=4000) | {
        "readout": "raw",
        "prefixes": 1200,
        "layers": [layer(n) for n in range(3)],
        "examples": [
            example | {"prefix": FORMULA, "next_token": None},
            example | {"prefix": f"{MARKUP} {'long ' * 30}שלום", "next_token": " 🙂"},
        ],
    }


RESULTS = {"ablation": ablation, "values": values, "composition": composition}


def imported(folder, result, **details):
    path = folder / "result.json"
    path.write_text(json.dumps(result), encoding="utf-8")
    return import_analysis(path, **details)
