"""An account of what was read, and of everything that was changed or left out."""

import hashlib
from collections import Counter
from typing import Any, Literal

Event = Literal[
    "control_characters",
    "undecodable_bytes",
    "malformed_rows",
    "empty_rows",
    "title_lines",
    "headings",
    "boilerplate_lines",
    "document_marks",
    "line_ids",
    "skipped_files",
]

_WORDING: dict[Event, str] = {
    "control_characters": "Control characters removed",
    "undecodable_bytes": "Bytes that did not fit the file's encoding",
    "malformed_rows": "Malformed rows left out",
    "empty_rows": "Rows with no text",
    "title_lines": "Lines above a table left out",
    "headings": "WikiText headings left out",
    "boilerplate_lines": "Lines of Project Gutenberg's header and licence left out",
    "document_marks": "Marks between documents left out",
    "line_ids": "Ids before lines left out",
    "skipped_files": "Files left out",
}
_EXAMPLES = 3


class CorpusSummary:
    """Filled in while a corpus is read, so it is complete once the last sentence is out."""

    def __init__(self) -> None:
        self.files = 0
        self.documents = 0
        self.sentences = 0
        self.conversations = 0
        """How many of the `sentences` are conversations."""
        self.characters = 0
        self.stopped_early = False
        self.formats: Counter[str] = Counter()
        """How many files were read as each."""
        self.encodings: set[str] = set()
        self.columns: set[str] = set()
        self.data_sets: dict[str, str] = {}
        """Name → the commit that was read."""
        self.counts: Counter[Event] = Counter()
        self._examples: dict[Event, list[str]] = {}
        self._hash = hashlib.sha256()

    def add_sentence(self, text: str) -> None:
        self.sentences += 1
        self.characters += len(text)
        self._hash.update(text.encode() + b"\n")

    def count(self, event: Event, where: str = "", times: int = 1) -> None:
        self.counts[event] += times
        examples = self._examples.setdefault(event, [])
        if where and where not in examples and len(examples) < _EXAMPLES:
            examples.append(where)

    @property
    def hash(self) -> str:
        """SHA-256 of the sentences, one a line: the same however the files were saved."""
        return self._hash.hexdigest()

    def account(self) -> str:
        """How the files were read."""
        files = [f"{n:,} file{'s' * (n > 1)} as {kind}" for kind, n in (+self.formats).items()]
        encodings = f", in {', '.join(sorted(self.encodings))}" if self.encodings else ""
        return f"Read {' and '.join(files)}{encodings}." if files else ""

    def notes(self) -> list[str]:
        """A plain sentence for each thing that was guessed, changed or left out."""
        notes = []
        if self.columns:
            notes.append(f"Text taken from column {', '.join(sorted(self.columns))}.")
        if self.conversations:
            notes.append(f"Conversations, each kept whole: {self.conversations:,}.")
        if unusual := sorted(self.encodings - {"utf-8"}):
            notes.append(f"Read as {', '.join(unusual)}.")
        notes += self.losses()
        if self.stopped_early:
            notes.append(f"Stopped after {self.sentences:,} sentences, as asked.")
        return notes

    def losses(self) -> list[str]:
        """The notes on what was changed or left out."""
        notes = []
        for event, wording in _WORDING.items():
            if self.counts[event]:
                examples = "; ".join(self._examples[event])
                where = f" ({examples})" if examples else ""
                notes.append(f"{wording}: {self.counts[event]:,}{where}.")
        return notes

    def as_dict(self) -> dict[str, Any]:
        return {
            "hash": self.hash,
            "files": self.files,
            "documents": self.documents,
            "sentences": self.sentences,
            **({"conversations": self.conversations} if self.conversations else {}),
            "characters": self.characters,
            "stopped_early": self.stopped_early,
            "account": self.account(),
            "encodings": sorted(self.encodings),
            "columns": sorted(self.columns),
            "data_sets": self.data_sets,
            **{event: self.counts[event] for event in _WORDING},
            "notes": self.notes(),
        }
