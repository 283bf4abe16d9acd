"""The per-layer results of Geva et al. 2021. They come from another model: compare trends."""

import json
from functools import cache

from annotate.figures.series import Series, relative_depth
from annotate.paths import FIXTURES

CITATION = "Geva et al. 2021"
NOTE = (
    f"Dashed: {CITATION}, for a 16-layer ReLU model, so compare trends and not values. "
    "The paper counts layers from 1 and Keylore from 0."
)


@cache
def curves() -> dict[str, list[float]]:
    """By the names in fixtures/published-curves.json."""
    text = (FIXTURES / "published-curves.json").read_text(encoding="utf-8")
    found: dict[str, list[float]] = json.loads(text)["curves"]
    return found


def series(name: str, label: str = CITATION, colour: str | None = None, layers: int = 2) -> Series:
    """A published curve on relative depth or, given `layers`, stretched over that many layers."""
    values = curves()[name]
    depths = [relative_depth(layer, len(values)) * (layers - 1) for layer in range(len(values))]
    return Series(label, depths, values, colour, reference=True)
