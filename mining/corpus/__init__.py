"""Files → documents → sentences, streamed.

Importing this package needs only the standard library: each reader imports its own library.
"""

from mining.corpus.options import CorpusOptions
from mining.corpus.sentences import Sentence, read_sentences
from mining.corpus.summary import CorpusSummary

__all__ = ["CorpusOptions", "CorpusSummary", "Sentence", "read_sentences"]
