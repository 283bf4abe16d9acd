import numpy as np

from mining.triggers.tokenising import Tokenising
from tests.support.tiny import tiny_sentences, tiny_tokenizer


class Watched:
    """A tokenizer that notes the longest text it was given."""

    def __init__(self):
        self.backend, self.longest = tiny_tokenizer().backend_tokenizer, 0

    def no_padding(self):
        pass

    no_truncation = no_padding

    def encode_batch(self, texts, **options):
        self.longest = max(self.longest, *map(len, texts))
        return self.backend.encode_batch(texts, **options)


def test_a_very_long_line_is_tokenised_in_pieces_with_the_same_result(monkeypatch):
    group = [(" ".join(tiny_sentences(200)), 0, "a", 0), ("The ship.", 1, "a", 0)]
    whole, totals = Tokenising(Watched(), 150)(group)
    monkeypatch.setattr("mining.models.encoding._PIECE_CHARACTERS", 300)
    pieces, again = Tokenising(watched := Watched(), 150)(group)
    assert watched.longest <= 1200 < len(group[0][0])
    assert again == totals and totals["cut_tokens"] > 1000
    np.testing.assert_equal(pieces.arrays(), whole.arrays())
