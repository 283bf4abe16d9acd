from annotate.runs.models.corpus import Corpus
from annotate.runs.models.job import Job, Run
from annotate.runs.models.key import Key, Trigger
from annotate.runs.models.probe import Probe
from annotate.runs.models.step import Step
from annotate.runs.models.worker import Queue, Worker

__all__ = ["Corpus", "Job", "Key", "Probe", "Queue", "Run", "Step", "Trigger", "Worker"]
