"""One interface for whatever is mined: a unit has a coefficient at each position, and a value.

A layer's units are a feed-forward block's keys, its experts' keys, or a dictionary's features. A
random direction is a unit of what they read.
"""

from dataclasses import asdict, dataclass
from typing import Any, Protocol

import torch
from torch import Tensor

from mining.models.blocks import Block, Hooks, See
from mining.models.dictionaries.features import Features
from mining.models.hooks import Site
from mining.models.mixture import Mixture

__all__ = ["Hooks", "Keys", "See", "Units", "anatomy_of"]


class Units(Protocol):
    """Those of one layer. Several passes may run at once, each in a thread, under the same hooks,
    and no hook may make the host wait for a GPU that it need not wait for."""

    @property
    def count(self) -> int: ...

    @property
    def input_width(self) -> int: ...

    @property
    def device(self) -> torch.device: ...

    @property
    def end(self) -> Site:
        """A pass that stops here, after the hooks that are there already, has shown everything."""

    @property
    def before_block_norm(self) -> bool:
        """Whether values pass through the block's scale and any norm after it."""

    def watch(self, indexes: Tensor, see: See) -> Hooks:
        """In each pass, show the coefficients of these units, distinct and in rising order.

        `see` gets [positions, units], whole or as consecutive pieces of its columns.
        """

    def watch_input(self, see: See) -> Hooks:
        """In each pass, show what the units read, normed: [positions, input_width].

        If it is hooked first, it is shown ahead of the coefficients.
        """

    def scale(self, index: int, factors: Tensor) -> Hooks:
        """Multiply what one unit writes by `factors` [positions]."""

    def values(self, indexes: Tensor) -> Tensor:
        """[units] → [units, d]"""


@dataclass(frozen=True)
class Keys:
    """The keys of a feed-forward block, dense or a mixture of experts."""

    block: Block
    before_block_norm = True

    @property
    def count(self) -> int:
        return self.block.keys

    @property
    def input_width(self) -> int:
        return self.block.width

    @property
    def device(self) -> torch.device:
        return self.block.device

    @property
    def end(self) -> Site:
        return Site(self.block.down, "input")

    def watch(self, indexes: Tensor, see: See) -> Hooks:
        return self.block.watch(see, indexes)

    def watch_input(self, see: See) -> Hooks:
        yield Site(self.block.up, "input").hook(lambda x: see(self.block.normalised(x)))

    def scale(self, index: int, factors: Tensor) -> Hooks:
        return self.block.scale_key(index, factors)

    def values(self, indexes: Tensor) -> Tensor:
        return self.block.values(indexes)


def anatomy_of(units: dict[int, Units], blocks: list[Block]) -> dict[str, Any]:
    """For a run's header: the layers of experts, and those with no block, or the dictionaries."""
    if features := [each for each in units.values() if isinstance(each, Features)]:
        return {"dictionaries": [each.stated() for each in features]}
    return {
        "experts": [asdict(b.layout(at)) for at, b in enumerate(blocks) if isinstance(b, Mixture)],
        "blockless": [at for at, block in enumerate(blocks) if not block.keys],
    }
