"""Where in a model a dictionary reads and writes."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from mining.errors import UserError
from mining.models.blocks import Block
from mining.models.hooks import Site, hooked, traced
from mining.models.mixture import Mixture
from mining.models.norms import Norm

_TRIAL_TOKENS = 3
_HOOKS = (
    "hook_resid_pre, hook_resid_mid, hook_resid_post, hook_mlp_in, ln2.hook_normalized, "
    "mlp.hook_in, mlp.hook_out and hook_mlp_out"
)


@dataclass(frozen=True, eq=False)
class Tap:
    site: Site
    width: int
    change: Callable[[Tensor], Tensor] | None = None
    """From what passes the site to what the dictionary was trained on."""
    to_residual: float | None = None
    """What a vector that is added here is multiplied by, if it simply joins the residual."""
    before_block_norm: bool = False
    before_gain: bool = False
    """It lies inside a norm, where nothing can be added."""

    def read(self, passing: Tensor) -> Tensor:
        """[positions, width], in float32."""
        return self.change(passing.float()) if self.change else passing.float()


def find_tap(base: nn.Module, block: Block, name: str, centred: bool) -> Tap:
    """`name` is a `Dictionary`'s `reads` or `writes`."""
    site, before_gain = _site(base, block, name), name == "ln2.hook_normalized"
    seen = _trial(base, site, name)
    if before_gain:
        norm = Norm(site.module, seen.shape[1], seen.device)
        centre = _centre if norm.centres else torch.clone
        return Tap(site, seen.shape[1], lambda x: centre(x) * norm.scale(x), before_gain=True)

    is_stream = site.module is block.layer or name in ("hook_resid_mid", "hook_mlp_in")
    is_output = site.side == "output"
    is_block = is_output and site.module in (_writer(block), _holder(block))
    is_write = is_output and site.module is block.norm_after
    # TransformerLens centres nothing in a model with RMS norms, where that would change it.
    centres = any("LayerNorm" in type(module).__name__ for module in block.layer.modules())
    return Tap(
        site,
        seen.shape[1],
        _centre if centred and centres and (is_stream or is_block) else None,
        1.0 if is_stream or is_block else block.scale if is_write else None,
        before_block_norm=is_block,
    )


def _centre(vectors: Tensor) -> Tensor:
    return vectors - vectors.mean(-1, keepdim=True)


def _site(base: nn.Module, block: Block, name: str) -> Site:
    path, _, side = name.partition(":")
    if side:
        try:
            return Site(block.layer.get_submodule(path), "input" if side == "input" else "output")
        except AttributeError as error:
            raise UserError(
                f"this model's layers have no “{path}”. It was made for another model."
            ) from error
    match name:
        case "hook_resid_pre":
            return Site(block.layer, "input")
        case "hook_resid_post":
            return Site(block.layer, "output")
        case "hook_resid_mid" | "hook_mlp_in" | "ln2.hook_normalized":
            return Site(_norm_before(base, block, name), "input")
        case "mlp.hook_in":
            return Site(block.up, "input")
        case "hook_mlp_out" | "mlp.hook_out":
            if not (writer := block.norm_after or _writer(block)):
                raise UserError(
                    f"in this model, no one module gives “{name}”: the layer itself adds its "
                    "shared expert to the others."
                )
            return Site(writer, "output")
    raise UserError(f"Keylore does not know its hook, “{name:.100}”. It knows {_HOOKS}.")


def _holder(block: Block) -> nn.Module | None:
    """The layer's own module that holds the feed-forward block."""
    return next((own for own in block.layer.children() if block.down in own.modules()), None)


def _writer(block: Block) -> nn.Module | None:
    """The module that gives the block's whole output, if one does."""
    # Some dense blocks' holders add the residual to that themselves.
    if not isinstance(block, Mixture):
        return block.down
    parts = {block.up, block.shared.down} if block.shared else {block.up}
    return next((own for own in block.layer.children() if parts <= set(own.modules())), None)


def _norm_before(base: nn.Module, block: Block, name: str) -> nn.Module:
    with traced(block.layer) as calls:
        read = _trial(base, Site(block.up, "input"), name)
    for call in calls:
        if "Norm" in type(call.module).__name__ and torch.equal(call.output.flatten(0, -2), read):
            return call.module
    raise UserError(f"this model has no norm before its feed-forward block, and so no “{name}”.")


@torch.no_grad()
def _trial(base: nn.Module, site: Site, name: str) -> Tensor:
    """What passes the site, which must be one vector for each token, once in a pass."""
    device = base.get_input_embeddings().weight.device  # type: ignore[operator]
    seen: list[Tensor] = []
    try:
        with hooked([site.hook(lambda passing: seen.append(passing.clone()))]):
            base(input_ids=torch.arange(_TRIAL_TOKENS, device=device)[None], use_cache=False)
    except IndexError:  # The module takes its input by name.
        seen.clear()
    if [len(each) for each in seen] != [_TRIAL_TOKENS]:
        raise UserError(f"in this model, “{name}” does not give one vector for each token.")
    return seen[0]
