"""Which model to load, and how."""

from dataclasses import dataclass

DTYPES = ("float32", "bfloat16", "float16")


@dataclass(frozen=True)
class ModelSpec:
    name: str
    """A Hugging Face id or a folder."""
    revision: str | None = None
    """A commit of the repository, or a fingerprint of the folder. Preflight fills it in."""
    dtype: str = "float32"
    device: str = "auto"
    """`auto` is CUDA where there is one, else the CPU."""
    device_map: str | None = None
    allow_pickle: bool = False
