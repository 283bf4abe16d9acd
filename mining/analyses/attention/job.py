"""The attention analysis as a job."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mining.analyses.attention import measure
from mining.analyses.attention.figures import attention_figures
from mining.analyses.attention.tokens import TaggedSentence, tag_tokens
from mining.analyses.attention.totals import Totals
from mining.analyses.result import header, write_result
from mining.catalog import AttentionOptions
from mining.corpus import CorpusOptions, CorpusSummary, Sentence, read_sentences
from mining.corpus.parses import with_words
from mining.errors import UserError
from mining.files import atomic_path
from mining.models.encoding import Encoded, head_of
from mining.models.loading import load_model, load_tokenizer
from mining.options import parse_options
from mining.triggers.templating import ChatTemplate
from mining.triggers.tokenising import Tokenising
from mining.work import Request, Shard, Tick

SHARD_TOKENS = 16_000


class Attention:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.options = parse_options(AttentionOptions, request.options)

    def plan(self, folder: Path, tick: Tick) -> Iterator[Shard]:
        tokenizer = load_tokenizer(self.request.model)
        backend = tokenizer.tokenizer.backend_tokenizer
        longest = min(tokenizer.context, self.options.max_tokens)
        options = parse_options(CorpusOptions, self.request.corpus_options)
        summary = CorpusSummary()
        held: list[TaggedSentence] = []
        number = tokens = cut = 0
        has_pairs = False
        # This analysis adds no start token, so a template's own stays.
        template = ChatTemplate.of(tokenizer.tokenizer, None)
        tokenise = Tokenising(backend, longest, options.split == "records", template)
        found = read_sentences(self.request.inputs, options, summary)
        windows = (window for sentence in found for window in _windows(sentence, tokenise))
        for sentence in with_words(windows, self.options.spacy):
            if tokens >= SHARD_TOKENS:
                yield _write_shard(folder / f"{number}.json", held, {})
                tick(len(held))
                held, number, tokens = [], number + 1, 0
            if isinstance(sentence, _Window):
                ids, offsets = sentence.encoded
            else:
                ids, offsets = tokenizer.encode(head_of(backend, sentence.text, longest))
            if ids:
                cut += len(ids) > longest
                held.append(tag_tokens(sentence, ids[:longest], offsets[:longest]))
                tokens += len(held[-1].ids)
                has_pairs |= len(ids) > 1
        if not has_pairs:
            raise UserError(
                "Every sentence of this corpus is a single token, so there is no attention "
                "between tokens to measure. Check the text column and how it is split."
            )
        # What is known only at the corpus's end travels with the last shard.
        plan = {"source": summary.as_dict(), "shards": number + 1, "cut": cut}
        yield _write_shard(folder / f"{number}.json", held, plan)

    def run(self, shard: Path, out: Path, merged: Path | None, tick: Tick) -> None:
        sentences, plan = _read_shard(shard)
        model = load_model(self.request.model)
        totals = measure.measure(model, sentences, self.options.exemplars, tick)
        totals.plan = plan
        totals.save(out)

    def merge(self, parts: Iterable[Path], out: Path) -> None:
        totals = Totals(self.options.exemplars)
        for part in parts:
            totals.absorb(Totals.load(part))
        totals.save(out)

    def finish(self, merged: Path, shard: Callable[[int], Path], out: Path, tick: Tick) -> None:
        totals = Totals.load(merged)
        totals.counts["cut"] = totals.plan["cut"]
        deviation = np.zeros_like(totals.sums["null"])
        if totals.counts["openings"]:
            mean = totals.sums["opening"] / totals.counts["openings"]
            for block in totals.openings or self._openings(totals.plan["shards"], shard):
                deviation += np.abs(block - mean).sum(axis=(0, 3))
                tick(0)
        start = header(self.request, len(deviation), totals.plan["source"])
        write_result(out, {**start, **attention_figures(totals, deviation)})

    def _openings(self, shards: int, shard: Callable[[int], Path]) -> Iterator[NDArray[np.float32]]:
        model = load_model(self.request.model)
        for number in range(shards):
            yield from measure.openings(model, _read_shard(shard(number))[0])


@dataclass(frozen=True, slots=True)
class _Window(Sentence):
    encoded: Encoded = field(kw_only=True)


def _windows(sentence: Sentence, tokenise: Tokenising) -> Iterator[Sentence]:
    """A record or conversation in windows, and a sentence as it is."""
    row = (sentence.text, sentence.index, sentence.document, sentence.document_index)
    if sentence.words or not tokenise.is_whole(row):
        yield sentence
        return
    table = tokenise([row])[0]
    for start, length in zip(table.tokens.starts, table.tokens.lengths, strict=False):
        whole = table.trigger(int(start + min(length, tokenise.longest)) - 1, 0, None, 1, "")
        yield _Window(whole.prefix, *row[1:], encoded=(whole.token_ids, whole.offsets))


def _write_shard(path: Path, sentences: list[TaggedSentence], plan: dict[str, Any]) -> Shard:
    with atomic_path(path) as scratch:
        content = {"sentences": [asdict(sentence) for sentence in sentences], "plan": plan}
        scratch.write_text(json.dumps(content), encoding="utf-8")
    return Shard(path, len(sentences))


def _read_shard(path: Path) -> tuple[list[TaggedSentence], dict[str, Any]]:
    content = json.loads(path.read_bytes())
    return [TaggedSentence(**fields) for fields in content["sentences"]], content["plan"]
