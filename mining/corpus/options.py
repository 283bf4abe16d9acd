"""How a corpus is read."""

from dataclasses import dataclass

from mining.options import option


@dataclass(frozen=True)
class CorpusOptions:
    column: str = option("", "The column or field with the text, by name or by number from 1.")
    split: str = option(
        "sentences",
        "“sentences” finds them; “lines” takes each non-empty line as one, as written; “records” "
        "keeps each row or plain file whole, with its whitespace. A conversation is always whole.",
        choices=("sentences", "lines", "records"),
    )
    max_sentences: int = option(0, "Stop after this many sentences; 0 reads them all.", low=0)
    encoding: str = option("", "The files' encoding, such as cp1250, if the guess is wrong.")
    language: str = option("en", "The language whose abbreviations do not end a sentence.")
    splitter: str = option(
        "2",
        "Which edition of the rules finds sentences. 1 repeats a run of Keylore 1.0.",
        choices=("1", "2"),
    )
    plain: bool = option(
        False, "Read every file as plain text, even JSON and tables: for a repository of code."
    )

    @property
    def mends(self) -> bool:
        """Edition 2 leaves out marks, ids and cues, and mends the ends that sentencex finds."""
        return self.splitter != "1"
