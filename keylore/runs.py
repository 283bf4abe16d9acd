"""A mined run in memory."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from operator import attrgetter
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from annotate.neuronpedia import neuronpedia_page
from keylore.drawing import key_html, link_html, run_html
from mining.errors import UserError
from mining.experts import expert_name, expert_of
from mining.provenance import Provenance
from mining.records import KeyRecord
from mining.triggers.runfile import read_run_file, write_run_file
from mining.triggers.store import TriggerStore

if TYPE_CHECKING:
    import pandas

StrPath = str | PathLike[str]
_TRIGGER_COLUMNS = ("prefix", "coefficient", "next_token", "count", "sentence", "document", "role")
_plain = attrgetter(*_TRIGGER_COLUMNS)


@dataclass(frozen=True, slots=True, repr=False)
class Key(KeyRecord):
    """A key or a feature with its triggers. In a notebook it draws itself."""

    title: str = ""
    sign: str = "positive"
    """The end of its coefficients that was ranked."""
    neuronpedia: str = ""
    """The address of its page there, if one is known."""

    def __repr__(self) -> str:
        return f"<{self.title}: {len(self.triggers)} triggers>"

    def _repr_html_(self) -> str:
        title = self.title
        if self.activity and self.triggers:
            title += f", active on {100 * self.activity.active_share:.3g}% of prefixes"
        drawn = key_html(title, self.triggers, -1 if self.sign == "negative" else 1)
        return drawn + link_html("On Neuronpedia", self.neuronpedia) * bool(self.neuronpedia)


class Run:
    """What `mine` and `load` give. `run[layer, index]` is a key, and iterating gives them all."""

    def __init__(self, folder: TemporaryDirectory[str]) -> None:
        """It owns `folder`, which holds its store and goes when the run does."""
        self._folder, self._store = folder, TriggerStore(store_in(folder))
        self._stated = Provenance.model_validate(self.header)

    @property
    def header(self) -> dict[str, Any]:
        """The model, the corpus and the options, as in the run file."""
        return self._store.header

    def __len__(self) -> int:
        return int(self.header["key_count"])

    def __getitem__(self, key: tuple[int, int]) -> Key:
        if not isinstance(key, tuple) or len(key) != 2:
            raise TypeError("Name a key by its layer and index, as in run[5, 100].")
        try:
            return self._titled(self._store.key(*key))
        except KeyError:
            raise KeyError(f"{key[0]}:{key[1]} was not mined. run.keys() lists what was.") from None

    def __contains__(self, key: object) -> bool:
        return key in self.keys()

    def __iter__(self) -> Iterator[Key]:
        return map(self._titled, self._store.keys())

    def keys(self) -> list[tuple[int, int]]:
        """The layer and index of each key."""
        return [(key.layer, key.index) for key in self._store.summaries() if key.index is not None]

    def save(self, path: StrPath) -> None:
        """Compact if the name ends in .keylore, and otherwise JSON Lines, gzipped for .gz."""
        write_run_file(store_in(self._folder), Path(path).expanduser())

    def to_pandas(self) -> "pandas.DataFrame":
        """A row for each trigger of each key, in rank order from 0. Decoys are left out."""
        import pandas

        rows = (
            (key.layer, key.index, rank, each.pieces(len(each.offsets) - 1)[0], *_plain(each))
            for key in self._store.keys(top_only=True)
            for rank, each in enumerate(key.triggers)
        )
        columns = ["layer", "index", "rank", "last_token", *_TRIGGER_COLUMNS]
        return pandas.DataFrame(rows, columns=columns)

    def __repr__(self) -> str:
        return f"<{self._title}>"

    def _repr_html_(self) -> str:
        stated, keys = self._stated, self.keys()
        counts = {f"{stated.unit}s": stated.sentences, "prefixes": stated.prefixes}
        facts = {
            "Revision": stated.revision,
            "Corpus": ", ".join(f"{n:,} {name}" for name, n in counts.items() if n is not None),
            "Layers": ", ".join(map(str, sorted({layer for layer, _ in keys}))),
            "Ranked": f"The {self.header['top']} most {stated.sign} coefficients",
            **{f"Layer {one.layer}'s dictionary": one.fit for one in stated.dictionaries},
            "Notes": " ".join(stated.notes),
            "To see one": "run[{}, {}]".format(*keys[0]) if keys else "",
        }
        return run_html(self._title, {name: fact for name, fact in facts.items() if fact})

    @property
    def _title(self) -> str:
        units = self._stated.unit_kind + "s" * (len(self) != 1)
        return f"{len(self):,} {units} of {self._stated.model}"

    def _titled(self, record: KeyRecord) -> Key:
        expert = expert_name(expert_of(self._stated.experts, record.layer, record.index))
        title = f"{self._stated.unit_kind.capitalize()} {record.layer}:{record.index}"
        title += f" ({expert})" * bool(expert) + f" of {self._stated.model}"
        found = {each.name: getattr(record, each.name) for each in fields(record)}
        page = neuronpedia_page(self._stated, record.layer, record.index)
        return Key(**found, title=title, sign=self._stated.sign, neuronpedia=page)


def load(path: StrPath) -> Run:
    """Open a run file that `Run.save` or `keylore mine` wrote."""
    if not (file := Path(path).expanduser()).is_file():
        raise UserError(f"There is no file “{path}”.")
    folder = new_folder()
    read_run_file(file, store_in(folder))
    return Run(folder)


def new_folder() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="keylore-")


def store_in(folder: TemporaryDirectory[str]) -> Path:
    return Path(folder.name, "run.store")
