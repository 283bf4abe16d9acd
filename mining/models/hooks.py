"""Watching a model's modules for the length of a `with` block."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, Literal

from torch import Tensor, nn
from torch.utils.hooks import RemovableHandle


@contextmanager
def hooked(handles: Iterable[RemovableHandle]) -> Iterator[None]:
    """Remove these hooks on the way out, whatever happens."""
    with ExitStack() as stack:
        for handle in handles:
            stack.callback(handle.remove)
        yield


def on_input(module: nn.Module, function: Callable[[Tensor], Tensor | None]) -> RemovableHandle:
    """Show `function` the module's input. A tensor that it returns replaces the input."""

    def hook(_: nn.Module, args: tuple[Any, ...]) -> tuple[Any, ...] | None:
        changed = function(args[0])
        return None if changed is None else (changed, *args[1:])

    return module.register_forward_pre_hook(hook)


def on_output(module: nn.Module, function: Callable[[Tensor], Tensor | None]) -> RemovableHandle:
    """Show `function` the module's output. A tensor that it returns replaces the output."""
    return module.register_forward_hook(lambda _module, _args, output: function(output))


def hidden_states(output: Tensor | tuple[Tensor, ...] | list[Tensor]) -> Tensor:
    """A decoder layer's residual stream, which some architectures return inside a tuple."""
    return output if isinstance(output, Tensor) else output[0]


@dataclass(frozen=True)
class Site:
    """A place in a pass: a module's input or output, or the first of several."""

    module: nn.Module
    side: Literal["input", "output"]

    def hook(self, function: Callable[[Tensor], Tensor | None]) -> RemovableHandle:
        """Show `function` what passes, as [positions, width]. What it returns takes its place."""

        def flat(passing: Any) -> Any:
            states = hidden_states(passing)
            if (changed := function(states.flatten(0, -2))) is None:
                return None
            changed = changed.reshape(states.shape)
            return changed if states is passing else (changed, *passing[1:])

        return (on_input if self.side == "input" else on_output)(self.module, flat)


@dataclass(frozen=True)
class Call:
    module: nn.Module
    input: Tensor
    output: Tensor


@contextmanager
def traced(root: nn.Module, also: Iterable[nn.Module] = ()) -> Iterator[list[Call]]:
    """Record every tensor-to-tensor call of `root`'s innermost modules and of `also`, in order."""
    calls: list[Call] = []

    def record(module: nn.Module, args: tuple[Any, ...], output: Any) -> None:
        if args and isinstance(args[0], Tensor) and isinstance(output, Tensor):
            # Copies, because some layers go on to add to these tensors in place.
            calls.append(Call(module, args[0].clone(), output.clone()))

    leaves = [module for module in root.modules() if not list(module.children())]
    with hooked(module.register_forward_hook(record) for module in {*leaves, *also}):
        yield calls


@contextmanager
def hooks_set_aside(root: nn.Module) -> Iterator[None]:
    """Run a check of one's own without the caller's hooks seeing it or changing it."""
    tables = [t for m in root.modules() for t in (m._forward_pre_hooks, m._forward_hooks) if t]
    saved = [table.copy() for table in tables]
    for table in tables:
        table.clear()
    try:
        yield
    finally:
        for table, hooks in zip(tables, saved, strict=True):
            table.update(hooks)
