"""Putting a run or an analysis in the queue."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from django.db import transaction

from annotate.accounts.models import User
from annotate.runs.confinement import confine_model, confine_path
from annotate.runs.corpora import shipped_facts
from annotate.runs.dictionaries import given_dictionaries
from annotate.runs.engine import schedule
from annotate.runs.models import Corpus, Job, Run
from annotate.runs.models.job import dictionary_row
from mining.catalog import KINDS, Kind, MiningOptions, check_units, mining_for, settled_by
from mining.errors import UserError
from mining.models.preflight import check_model
from mining.models.spec import DictionarySpec, ModelSpec
from mining.options import parse_options
from mining.triggers.keys import check_keys

logger = logging.getLogger(__name__)

DEVICE_MAPS = ("auto", "balanced", "balanced_low_0", "sequential")


def queue_job(
    kind: str,
    *,
    model: ModelSpec | None = None,
    corpus: Corpus | None = None,
    options: Mapping[str, Any] | None = None,
    source_run: Run | None = None,
    max_sentences: int = 0,
    name: str = "",
    user: User | None = None,
) -> Job:
    """Check a job and queue it, or raise `UserError` and save nothing.

    An analysis that reuses triggers takes its model from `source_run`, which may be unfinished.
    Without one, a run is queued first and the analysis waits for it. With no `corpus`, an
    analysis of facts reads the shipped ones.
    """
    if kind not in KINDS:
        raise UserError(f"There is no kind of job “{kind}”. The kinds are: {', '.join(KINDS)}.")
    about = KINDS[kind]
    chosen = asdict(parse_options(about.options, options or {}))
    if source_run:
        fields = _from_run(about, source_run)
        chosen |= settled_by(source_run.options)
    else:
        if model:
            check_units(about, model, chosen)
        fields = _pinned(model) | _reading(about, corpus, max_sentences)
    with transaction.atomic():
        if about.reuses_triggers and not source_run:
            run = _create(KINDS["mine"], "", mining_for(about, chosen), user, fields)
            fields |= {"source_run_id": run.pk}
        return _create(about, name, chosen, user, fields)


@contextmanager
def described_model(data: Mapping[str, Any]) -> Iterator[ModelSpec]:
    """The model and dictionaries that a form or an API request describes. Queue it in the block."""
    names, uploads = data.get("dictionaries", ()), data.get("dictionary_files", ())
    if data.get("source_run") and (names or uploads):
        raise UserError("Give a run or dictionaries, not both: a run brings its own.")
    with given_dictionaries(names, uploads, data.get("dictionary_folder", "")) as dictionaries:
        yield replace(_model_spec(data), dictionaries=dictionaries)


def _model_spec(data: Mapping[str, Any]) -> ModelSpec:
    return ModelSpec(
        data.get("model", ""),
        revision=data.get("revision") or None,
        dtype=data.get("dtype") or "float32",
        device_map=data.get("device_map") or None,
        allow_pickle=data.get("allow_pickle", False),
    )


def usable_model(job: Job) -> ModelSpec:
    """A job's model, for further work with it."""
    if not job.dictionaries:
        for stated in job.dictionary_specs:
            _check_stated(stated)
    return usable_weights(job, job.dictionary_specs)


def usable_weights(job: Job, dictionaries: tuple[DictionarySpec, ...] = ()) -> ModelSpec:
    """A job's model, without the job's own dictionaries."""
    spec = replace(job.spec(), dictionaries=dictionaries)
    return (
        replace(spec, name=confine_model(job.model))
        if job.imported and not job.local_model
        else spec
    )


def _check_stated(dictionary: DictionarySpec) -> None:
    """An imported file may name any path, which is used only if it is open to Keylore."""
    try:
        if not dictionary.digest:
            raise UserError("The file does not state its digest.")
        if not dictionary.revision:
            confine_path(str(Path(dictionary.name).absolute()))
    except UserError as error:
        raise UserError(
            f"The dictionary of layer {dictionary.layer} is not here. {error} Say where it is on "
            "the run's page."
        ) from error


def _create(
    about: Kind, name: str, options: Mapping[str, Any], user: User | None, fields: dict[str, Any]
) -> Job:
    is_run = about.name == "mine"
    job = Job(
        kind=about.name,
        options=asdict(parse_options(about.options, options)),
        # An analysis is short, so it slips in between the shards of a long run.
        priority=0 if is_run else 1,
        created_by=user,
        **fields,
    )
    if is_run:
        with_dictionary = [one.layer for one in job.dictionary_specs]
        check_keys(MiningOptions(**job.options), job.layers, with_dictionary)
    job.name = (name.strip() or default_name(job))[:200]
    job.save()
    schedule.advance(job)
    logger.info("Job %s: queued: %r", job.pk, job.name)
    return job


def default_name(job: Job) -> str:
    subject = job.model.rstrip("/").rpartition("/")[2] + " features" * bool(job.dictionary_specs)
    subject += f" on {job.corpus}" if job.corpus else ""
    return (subject if job.is_run else f"{job.about.title}: {subject}")[:200]


def _from_run(about: Kind, run: Run) -> dict[str, Any]:
    if not about.reuses_triggers:
        raise UserError(f"{about.title} does not read a run. Name a model and a corpus instead.")
    if run.is_stopped:
        raise UserError(f"The run “{run}” stopped before its end. Resume it first.")
    if run.is_done and not run.result:
        raise UserError(f"The run “{run}” came with a study, without all of its triggers.")
    fields = _pinned(usable_model(run), like=run)
    return fields | {"source_run": run, "corpus": run.corpus, "corpus_options": run.corpus_options}


def _reading(about: Kind, corpus: Corpus | None, max_sentences: int) -> dict[str, Any]:
    wanted = "a set of facts" if about.reads == "facts" else "a corpus of text"
    if corpus is None and about.reads == "facts":
        corpus = shipped_facts()
    if corpus is None:
        raise UserError(f"Choose {wanted}.")
    if corpus.holds != about.reads:
        raise UserError(f"{about.title} reads {wanted}, and “{corpus}” is not one.")
    if corpus.problem:
        raise UserError(f"“{corpus}” cannot be read yet. {corpus.problem}")
    limit = {"max_sentences": max_sentences} if max_sentences else {}
    return {"corpus": corpus, "corpus_options": corpus.options | limit}


def _pinned(model: ModelSpec | None, like: Job | None = None) -> dict[str, Any]:
    """`like` is a job whose usable model this is."""
    if model is None or not model.name.strip():
        raise UserError("Name a model: a Hugging Face id or a folder.")
    like = like or Job.objects.filter(local_model=model.name.strip()).first()
    info = check_model(model if like else replace(model, name=confine_model(model.name)))
    if len(info.spec.name) > 500:
        raise UserError("The model's path is longer than 500 characters.")
    fields = {
        "model": info.spec.name,
        "revision": info.spec.revision or "",
        "dtype": info.spec.dtype,
        "device_map": info.spec.device_map or "",
        "allow_pickle": info.spec.allow_pickle,
        "layers": info.layers,
        "dictionaries": list(map(dictionary_row, info.spec.dictionaries)),
    }
    # A folder and an id give the same weights different revisions, and a key space takes only one.
    if like and like.local_revision == info.spec.revision != like.revision:
        here = {"local_model": like.local_model, "local_revision": like.local_revision}
        fields |= {"model": like.model, "revision": like.revision, **here}
    return fields
