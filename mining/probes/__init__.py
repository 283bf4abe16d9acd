"""Short questions put to a loaded model while someone waits.

A probe is `function(model: LoadedModel, **arguments) -> dict`, with JSON in and JSON out. It checks
its own arguments and raises `UserError`. This module is free of torch.
"""

PROBES: dict[str, str] = {}
"""Name → `module:function`."""
