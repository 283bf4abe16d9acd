"""Mine a tiny model of every causal architecture in transformers, and compare with a plain pass.

Each must match or be refused with a reason. Every probe must answer or be refused too. The exit
status is 1 if any is wrong, gives a traceback or cannot be built. Name some to try only those.
"""

import os
import sys
import tempfile
import traceback
import warnings
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name

from benchmarks.harness import arguments, report
from mining.errors import UserError
from mining.models.loading import load_model
from mining.models.spec import ModelSpec
from mining.probes import PROBES
from tests.mining.models.plain import ByName
from tests.mining.triggers.runs import mine
from tests.support.architectures import tiny_architecture
from tests.support.tiny import tiny_sentences

_TEXT = "The old king"


def causal_architectures() -> list[str]:
    from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

    return sorted(MODEL_FOR_CAUSAL_LM_MAPPING_NAMES)


def vision_architectures() -> list[str]:
    from transformers.models.auto.modeling_auto import MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES

    return sorted(set(MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES) - set(causal_architectures()))


def outcome(kind: str, folder: Path) -> tuple[str, str]:
    """What became of the architecture, and why."""
    texts, saved = tiny_sentences(6), folder / kind
    try:
        model = tiny_architecture(saved, kind)
    except Exception as error:
        return "not built", _described(error)
    try:
        store = mine(folder, saved, texts, keys_per_layer="6", batch=70)
        _probe(saved, next(iter(store.keys())).layer)
    except UserError as error:
        return "refused", str(error).replace(f"{folder}{os.sep}", "")
    except Exception as error:
        return "traceback", _described(error)
    try:
        plain = ByName(model)
        widths = {layer: len(m) for layer, m in plain.at_last(plain.ids(texts[0])).items()}
        blocks = load_model(ModelSpec(str(saved))).blocks
        assert widths == {layer: block.keys for layer, block in enumerate(blocks) if block.keys}
        plain.check(store, texts)
    except Exception as error:
        return "wrong", _described(error)
    return "matched", ""


def _probe(saved: Path, layer: int) -> None:
    model, key = load_model(ModelSpec(str(saved))), {"layer": layer, "index": 1}
    for name, asked in {
        "value_tokens": key,
        "scale_key": {**key, "text": _TEXT},
        "prompt_layers": {"text": _TEXT},
        "attention_grid": {"text": _TEXT},
        "attention_head": {"text": _TEXT, "layer": 1, "head": 1},
        "fact_waterfall": {"template": "The capital of {}", "subject": "France", "answer": "Paris"},
    }.items():
        with suppress(UserError):
            resolve_name(PROBES[name])(model, **asked)


def _described(error: Exception) -> str:
    place = traceback.extract_tb(error.__traceback__)[-1]
    words = " ".join(str(error).split())[:200]
    return f"{type(error).__name__} at {Path(place.filename).name}:{place.lineno}: {words}"


def main() -> None:
    from transformers.utils import logging

    parser = arguments(__doc__)
    parser.add_argument("architectures", nargs="*", help="values of model_type")
    parser.add_argument("--vision", action="store_true", help="the image-and-text models instead")
    args = parser.parse_args()
    every = vision_architectures() if args.vision else causal_architectures()
    warnings.simplefilter("ignore")
    logging.set_verbosity_error()
    found = defaultdict(list)
    for kind in args.architectures or every[:: 20 if args.quick else 1]:
        with tempfile.TemporaryDirectory() as folder:
            result, reason = outcome(kind, Path(folder))
        found[result].append(kind)
        print(f"{kind}: {result}. {reason}", file=sys.stderr, flush=True)
    report({result: len(kinds) for result, kinds in found.items()}, args.json)
    sys.exit(bool(found.keys() - {"matched", "refused"}))


if __name__ == "__main__":
    main()
