"""sparsify's and SAELens's own dictionaries, imported without their trainers."""

import logging
import sys
from contextlib import redirect_stdout
from functools import cache
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.metadata import version
from importlib.util import find_spec, module_from_spec

from torch import nn


def _module(spec, **names):
    sys.modules[spec.name] = module = module_from_spec(spec)
    vars(module).update(names)


@cache
def sparsify():
    _module(find_spec("sparsify"))
    with redirect_stdout(sys.stderr):  # It prints which decoder it chose.
        return import_module("sparsify.sparse_coder")


@cache
def saelens():
    """`sae_lens.saes`. TransformerLens gives it only hook points, which pass a tensor on."""

    class HookedRootModule(nn.Module):
        hook_dict = {}

        def setup(self):
            pass

    _module(find_spec("sae_lens"), __version__=version("sae-lens"), logger=logging.getLogger())
    _module(ModuleSpec("transformer_lens", None))
    _module(ModuleSpec("transformer_lens.hook_points", None), HookPoint=nn.Identity)
    _module(ModuleSpec("sae_lens.transformer_lens_compat", None), HookedRootModule=HookedRootModule)
    saes, registry = import_module("sae_lens.saes"), import_module("sae_lens.registry")
    for name in ("Standard", "Gated", "TopK", "JumpReLU"):
        classes = (getattr(saes, f"{name}SAE{end}") for end in ("", "Config"))
        registry.register_sae_class(name.lower(), *classes)
    registry.register_sae_class(
        "jumprelu_skip_transcoder", saes.JumpReLUSkipTranscoder, saes.JumpReLUSkipTranscoderConfig
    )
    return saes
