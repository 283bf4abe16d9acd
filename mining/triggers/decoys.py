"""Decoys of random prefixes, matched in length to real keys' triggers."""

from collections.abc import Iterable

import numpy as np

from mining.arrays import Array, prefix_hashes, scramble
from mining.triggers.candidates import Candidates
from mining.triggers.sentences import TEMPLATE, SentenceTable
from mining.triggers.storing import MISSING


def random_prefixes(lengths: Array, tables: Iterable[SentenceTable], seed: int) -> Array:
    """For each of `lengths` [decoys, ranks], the place of a prefix with so many tokens.

    Every distinct prefix of a length is equally likely, and none is twice in one decoy. A length
    of 0 gives MISSING.
    """
    wanted = np.bincount(lengths.ravel())
    wanted[0] = 0
    pool = _draw(wanted, tables, seed).arrays()
    starts = np.searchsorted(pool["row"], np.arange(len(wanted) + 1))
    places = np.full(lengths.shape, MISSING)
    for length in np.flatnonzero(wanted).tolist():
        # The real key has this many distinct prefixes of the length, so the pool has too.
        dealt = starts[length] + np.arange(wanted[length]) % (starts[length + 1] - starts[length])
        places[lengths == length] = pool["place"][dealt]
    return places


def decoy_pool(most: int, longest: int, tables: Iterable[SentenceTable], seed: int) -> Array:
    """The places of all that `random_prefixes` could take from these tables, whatever others it
    is given too, if it is asked for at most `most` prefixes of at most `longest` tokens."""
    wanted = np.full(longest + 1, most)
    wanted[0] = 0
    return _draw(wanted, tables, seed).arrays()["place"]


def _draw(wanted: Array, tables: Iterable[SentenceTable], seed: int) -> Candidates:
    """A top-k with a row for each length, scored by a seeded hash of the token ids."""
    salt, keep = scramble(np.array([seed])), int(wanted.max())
    floors = np.where(wanted, -np.inf, np.inf)
    pool: list[Candidates] = []
    for table in tables:
        hashes, lengths = prefix_hashes(table.tokens), table.tokens.depths + 1
        scores = -((scramble(hashes ^ salt) & 0xFFFFFFFF).astype(np.float32))
        reaches = scores >= np.append(floors, np.inf)[lengths.clip(max=len(floors))]
        at = np.flatnonzero(reaches & (table.roles != TEMPLATE))
        columns = {"row": lengths, "score": scores, "hash": hashes, "place": table.places}
        new = {name: column[at] for name, column in columns.items()}
        pool.append(Candidates.from_arrays(new | {"count": np.ones(len(at), np.int32)}))
        pool = [Candidates.joined(pool).best(len(wanted), keep)[0]]
        floors = np.maximum(floors, pool[0].floors(len(wanted), keep).numpy())
    return pool[0]
