"""Which model to load, and how."""

from dataclasses import dataclass

DTYPES = ("float32", "bfloat16", "float16")


@dataclass(frozen=True)
class DictionarySpec:
    """Sparse dictionaries, whose features are mined in place of the model's keys."""

    name: str
    """A folder, or a Hugging Face id. Preflight makes one spec for each file of weights in it, and
    fills in the rest."""
    revision: str = ""
    """The commit, if it is on the Hub."""
    digest: str = ""
    layer: int = 0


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
    dictionaries: tuple[DictionarySpec, ...] = ()
