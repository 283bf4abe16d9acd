"""Short questions put to a loaded model while someone waits.

A probe is `function(model: LoadedModel, **arguments) -> dict`, with JSON in and JSON out. It checks
its own arguments and raises `UserError`. This module is free of torch.
"""

PROBES: dict[str, str] = {
    "key_on_text": "mining.probes.keys:key_on_text",
    "value_tokens": "mining.probes.keys:value_tokens",
    "token_coefficients": "mining.probes.trails:token_coefficients",
    "prompt_layers": "mining.probes.keys:prompt_layers",
    "scale_key": "mining.probes.keys:scale_key",
    "attention_head": "mining.probes.attention:attention_head",
    "attention_grid": "mining.probes.attention:attention_grid",
    "fact_waterfall": "mining.probes.recall:fact_waterfall",
}
"""Name → `module:function`."""
OF_ONE_KEY = ("key_on_text", "value_tokens", "token_coefficients", "scale_key")
"""These tell of no key but the one that `layer` and `index` name."""
