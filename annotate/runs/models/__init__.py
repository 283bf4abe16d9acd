from annotate.runs.models.corpus import Corpus
from annotate.runs.models.job import Job, Run
from annotate.runs.models.key import Key, Trigger

__all__ = ["Corpus", "Job", "Key", "Run", "Trigger"]
