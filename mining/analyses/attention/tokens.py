"""A sentence's tokens, each with the tags of its word."""

from dataclasses import dataclass

from mining.corpus import Sentence


@dataclass(frozen=True, slots=True)
class TaggedSentence:
    text: str
    index: int
    document: str
    ids: list[int]
    offsets: list[tuple[int, int]]
    words: list[int]
    """Each token's word, or -1 for a token such as a bare space."""
    heads: list[int]
    """The word that each token's word depends on, or -1."""
    tags: list[str | None]
    labels: list[str | None]

    @property
    def tagged(self) -> bool:
        return any(self.tags)

    @property
    def parsed(self) -> bool:
        return any(self.labels)


def tag_tokens(
    sentence: Sentence, ids: list[int], offsets: list[tuple[int, int]]
) -> TaggedSentence:
    """Give each token the first word that its characters overlap."""
    words = sentence.words or ()
    places, at = [], 0
    for start, end in offsets:
        while at < len(words) and words[at].end <= start:
            at += 1
        overlaps = at < len(words) and max(start, words[at].start) < min(end, words[at].end)
        places.append(at if overlaps else -1)
    chosen = [words[place] if place >= 0 else None for place in places]
    return TaggedSentence(
        sentence.text,
        sentence.index,
        sentence.document,
        ids,
        offsets,
        words=places,
        heads=[-1 if word is None or word.head is None else word.head for word in chosen],
        tags=[word.tag if word else None for word in chosen],
        labels=[word.label if word else None for word in chosen],
    )
