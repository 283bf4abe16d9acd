import pytest

from mining.corpus import CorpusOptions, CorpusSummary, read_sentences


class Reader:
    """Writes a file, reads it as a corpus, and keeps the sentences and summary."""

    def __init__(self, folder):
        self.folder = folder

    def __call__(self, name, content, **options):
        path = self.folder / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return self.sources([path], **options)

    def sources(self, sources, **options):
        self.summary = CorpusSummary()
        self.sentences = list(read_sentences(sources, CorpusOptions(**options), self.summary))
        return [sentence.text for sentence in self.sentences]


@pytest.fixture
def read(tmp_path):
    return Reader(tmp_path)
