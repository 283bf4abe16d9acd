"""Keylore's public Python names. Importing this package loads neither torch nor Django."""

from annotate.stats.assisted import assisted_mean
from annotate.stats.planning import plan
from annotate.stats.tables.measuring import TableAgreement
from keylore.finding import mine
from keylore.ratings import agreement
from keylore.runs import Key, Run, load
from keylore.server import Server
from mining import __version__
from mining.corpus import CorpusOptions, CorpusSummary, Sentence, read_sentences
from mining.errors import UserError
from mining.models.spec import ModelSpec
from mining.records import Activity, KeyRecord, Trigger
from mining.runner import run_locally
from mining.triggers.runfile import read_run_file, write_run_file
from mining.triggers.store import TriggerStore
from mining.work import Request

__all__ = [
    "Activity",
    "CorpusOptions",
    "CorpusSummary",
    "Key",
    "KeyRecord",
    "ModelSpec",
    "Request",
    "Run",
    "Sentence",
    "Server",
    "TableAgreement",
    "Trigger",
    "TriggerStore",
    "UserError",
    "__version__",
    "agreement",
    "assisted_mean",
    "load",
    "mine",
    "plan",
    "read_run_file",
    "read_sentences",
    "run_locally",
    "write_run_file",
]
