"""Mine and analyse a causal language model's feed-forward keys. Plain data in, plain data out.

Importing this package never imports torch: the web process relies on that.
"""

__version__ = "1.0.0"
