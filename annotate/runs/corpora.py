"""Adding a corpus or a set of facts, and previewing what a job would read in it."""

import os
import re
import secrets
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path, PurePosixPath
from typing import Any

from django.core.files import File
from django.core.files.storage import default_storage

from annotate.paths import FIXTURES
from annotate.runs.confinement import confine_corpus
from annotate.runs.models import Corpus
from annotate.storage import files
from mining.analyses.recall.facts import read_facts
from mining.corpus import CorpusOptions, CorpusSummary, limits, read_sentences
from mining.errors import UserError
from mining.options import parse_options
from mining.storable import storable

PREVIEW_SENTENCES = 30
SHIPPED_FACTS = "Keylore's own facts"
_SUMMARISED_SENTENCES = 2000
_SHOWN_CHARACTERS = 1000


def add_corpus(
    *,
    uploads: Sequence["File[Any]"] = (),
    location: str = "",
    name: str = "",
    holds: str = Corpus.Holds.TEXT,
    options: Mapping[str, Any] | None = None,
    credit: str = "",
    keep_unreadable: bool = False,
) -> Corpus:
    """Add uploaded files, or else what `location` names: a server path or a data set.

    With `keep_unreadable`, files that cannot be read are kept with their `problem`, so that other
    options can be tried without uploading them again. Otherwise nothing is kept.
    """
    if bool(uploads) == bool(location.strip()):
        raise UserError("Either upload files, or name a server path or a data set.")
    corpus = Corpus(holds=holds, credit=credit, size=sum(upload.size for upload in uploads))
    corpus.options = asdict(parse_options(CorpusOptions, options or {}))
    if corpus.size > limits.MAX_UPLOAD_BYTES:
        raise UserError(too_large())
    corpus.location = "" if uploads else confine_corpus(location)
    if len(corpus.location) > 1000:
        raise UserError("The path is longer than 1,000 characters.")
    folder = f"corpora/{secrets.token_hex(8)}"
    try:
        corpus.files = [_store(folder, upload) for upload in uploads]
        corpus.name = (name.strip() or _default_name(corpus))[:200]
        _preview(corpus)
        if corpus.problem and not (keep_unreadable and uploads):
            raise UserError(corpus.problem)
        corpus.save()
    except BaseException:
        files.remove(files.path_of(folder))
        raise
    return corpus


def add_files(paths: Sequence[Path], **details: Any) -> Corpus:
    """Add files of this host's as if they were uploaded, so that every worker can read them."""
    with ExitStack() as stack:
        opened = [File(stack.enter_context(path.open("rb")), path.name) for path in paths]
        return add_corpus(uploads=opened, **details)


def shipped_facts() -> Corpus:
    """The facts that come with Keylore, added on first use."""
    found = Corpus.objects.filter(name=SHIPPED_FACTS, holds=Corpus.Holds.FACTS).last()
    paths = sorted((FIXTURES / "facts").glob("*.json"))
    return found or add_files(paths, name=SHIPPED_FACTS, holds=Corpus.Holds.FACTS)


def change_corpus(
    corpus: Corpus,
    *,
    name: str | None = None,
    credit: str | None = None,
    archived: bool | None = None,
    options: Mapping[str, Any] | None = None,
) -> Corpus:
    """New options make a new preview. Jobs that exist keep the options they were queued with."""
    corpus.name = (name or "").strip() or corpus.name
    corpus.credit = corpus.credit if credit is None else credit
    corpus.archived = corpus.archived if archived is None else archived
    if options is not None:
        corpus.options = asdict(parse_options(CorpusOptions, corpus.options | dict(options)))
        _preview(corpus)
    corpus.save()
    return corpus


def too_large() -> str:
    return (
        f"An upload can be at most {limits.MAX_UPLOAD_BYTES / 2**30:g} GB. Compress the files, or "
        "put them on the server and name their path."
    )


def _store(folder: str, upload: "File[Any]") -> str:
    """Keep the file's own name, since its ending tells the format and documents are named by it."""
    name = re.sub(r"[\x00-\x1f\ud800-\udfff/\\]", "_", upload.name or "").lstrip(".") or "upload"
    while len(os.fsencode(name)) > 200:
        name = name[1:]
    try:
        return default_storage.save(f"{folder}/{name}", upload)
    except OSError as error:
        raise UserError(f"{name} could not be saved on the server: {error.strerror}.") from error


def _default_name(corpus: Corpus) -> str:
    first, *others = corpus.file_names or [PurePosixPath(corpus.location).name or "corpus"]
    return f"{first} and {len(others)} more" if others else first


def _preview(corpus: Corpus) -> None:
    corpus.preview, corpus.summary, corpus.problem = [], {}, ""
    read = _read_facts if corpus.holds == Corpus.Holds.FACTS else _read_text
    try:
        rows, summary = read(corpus)
    except UserError as error:
        corpus.problem = storable(str(error))[:2000]
        return
    corpus.summary = storable(summary)
    corpus.preview = [
        {"text": _shown(text), "document": _shown(document)}
        for text, document in rows[:PREVIEW_SENTENCES]
    ]


def _read_text(corpus: Corpus) -> tuple[list[tuple[str, str]], dict[str, Any]]:
    options = CorpusOptions(**corpus.options)
    limit = min(options.max_sentences or _SUMMARISED_SENTENCES, _SUMMARISED_SENTENCES)
    summary = CorpusSummary()
    sentences = read_sentences(corpus.inputs, replace(options, max_sentences=limit), summary)
    rows = [(sentence.text[: _SHOWN_CHARACTERS + 1], sentence.document) for sentence in sentences]
    whole = not summary.stopped_early or limit == options.max_sentences
    summary.stopped_early &= whole  # Its note would call the preview's limit the user's.
    return rows, summary.as_dict() | {"whole": whole}


def _read_facts(corpus: Corpus) -> tuple[list[tuple[str, str]], dict[str, Any]]:
    summary = CorpusSummary()
    # Any template will do: the files need none of their own, since a job can bring one.
    relations = read_facts(corpus.inputs, "{}", summary)
    each = max(1, PREVIEW_SENTENCES // len(relations))
    rows = [(f"{f.subject} → {f.answer}", r.name) for r in relations for f in r.facts[:each]]
    return rows, summary.as_dict() | {"documents": len(relations), "whole": True}


def _shown(text: str) -> str:
    clipped: str = storable(text[:_SHOWN_CHARACTERS])
    return clipped + "…" if len(text) > _SHOWN_CHARACTERS else clipped
