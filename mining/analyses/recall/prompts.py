"""A fact as tokens: its prompt, the group each token belongs to, and its target."""

from dataclasses import dataclass

from mining.analyses.recall.facts import Fact
from mining.analyses.recall.shape import GROUPS
from mining.errors import UserError
from mining.models.loading import LoadedTokenizer

START, SUBJECT, RELATION, END = range(len(GROUPS))


@dataclass(frozen=True, slots=True)
class Prompt:
    subject: str
    answer: str
    text: str
    ids: list[int]
    """With the start token."""
    groups: list[int]
    """For each token, a place in `GROUPS`."""
    target: int


def encode_fact(tokenizer: LoadedTokenizer, fact: Fact) -> Prompt:
    text, spans = fact.prompt()
    ids, offsets = tokenizer.encode(text)
    # A tokenizer that adds a space of its own would give the answer alone two of them.
    whole, skipped = f"{text} {fact.answer}", len(ids)
    follows, places = tokenizer.encode(whole)
    if follows[:skipped] != ids or len(follows) == skipped:
        whole, skipped = f" {fact.answer}", 0
        follows, places = tokenizer.encode(whole)
    follows, places = follows[skipped:], places[skipped:]
    if not ids or not follows:
        raise UserError(f"This model's tokenizer finds no tokens in “{text}” or “{fact.answer}”.")
    # Many tokenizers keep the space before a digit apart. It says nothing of the answer.
    if len(follows) > 1 and not whole[slice(*places[0])].strip():
        ids, offsets = [*ids, follows.pop(0)], [*offsets, (len(text), len(text) + 1)]
        text += " "
    if len(ids) > tokenizer.longest_prefix:
        raise UserError(
            f"The prompt “{text:.60}…” has {len(ids):,} tokens, and this model reads at most "
            f"{tokenizer.longest_prefix:,}."
        )
    groups = [
        SUBJECT if any(start < right and left < end for left, right in spans) else RELATION
        for start, end in offsets
    ]
    if groups[-1] != SUBJECT:
        groups[-1] = END
    groups = [START] * len(tokenizer.start) + groups
    return Prompt(fact.subject, fact.answer, text, tokenizer.start + ids, groups, follows[0])
