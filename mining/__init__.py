"""Mine and analyse a causal language model's feed-forward keys. Plain data in, plain data out.

Importing this package never imports torch: the web process relies on that.
"""

import os

__version__ = "2.0.0"

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
# Or, on loading pickled weights, transformers has a bot open a pull request on their repository.
os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
