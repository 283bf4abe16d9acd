"""The recall analysis as a job. A shard is one relation, because heads are classed by relation."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from mining.analyses.recall.attribution import Attributor
from mining.analyses.recall.facts import read_facts
from mining.analyses.recall.prompts import Prompt, encode_fact
from mining.analyses.recall.relation import analyse_relation
from mining.analyses.result import header, write_result
from mining.catalog import RecallOptions
from mining.corpus import CorpusSummary
from mining.errors import UserError
from mining.files import atomic_path
from mining.models.loading import load_model, load_tokenizer
from mining.options import parse_options
from mining.work import Request, Shard, Tick


class Recall:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.options = parse_options(RecallOptions, request.options)

    def plan(self, folder: Path, tick: Tick) -> Iterator[Shard]:
        summary = CorpusSummary()
        relations = read_facts(self.request.inputs, self.options.template, summary)
        tokenizer = load_tokenizer(self.request.model)
        source = {
            "hash": summary.hash,
            "files": summary.files,
            "facts": summary.sentences,
            "notes": summary.notes(),
        }
        for number, relation in enumerate(relations):
            content = {
                "number": number,
                "source": source,
                "name": relation.name,
                "templates": list(dict.fromkeys(fact.template for fact in relation.facts)),
                "prompts": [asdict(encode_fact(tokenizer, fact)) for fact in relation.facts],
            }
            _write(folder / f"{number}.json", content)
            tick(len(relation.facts))
            yield Shard(folder / f"{number}.json", len(relation.facts))

    def run(self, shard: Path, out: Path, merged: Path | None, tick: Tick) -> None:
        content = json.loads(shard.read_bytes())
        prompts = [Prompt(**fields) for fields in content.pop("prompts")]
        model = load_model(self.request.model)
        relation = analyse_relation(
            Attributor(model), content["name"], content["templates"], prompts, self.options, tick
        )
        _write(out, [{**content, "layers": len(model.blocks), "relation": relation}])

    def merge(self, parts: Iterable[Path], out: Path) -> None:
        _write(out, [each for part in parts for each in json.loads(part.read_bytes())])

    def finish(self, merged: Path, shard: Callable[[int], Path], out: Path, tick: Tick) -> None:
        parts = sorted(json.loads(merged.read_bytes()), key=lambda part: part["number"])
        relations = [part["relation"] for part in parts]
        if not any(relation["kept"] for relation in relations):
            facts = [fact for relation in relations for fact in relation["facts"]]
            best = min(facts, key=lambda fact: fact["rank"])
            raise UserError(
                f"The model knows none of these {len(facts):,} facts: no answer's first token is "
                f"in its top {self.options.top_rank}. The nearest is “{best['answer']}” after "
                f"“{best['prompt']}”, at rank {best['rank']:,}. Try another template or a larger "
                "model, or set the top rank to 0 to keep every fact."
            )
        start = header(self.request, parts[0]["layers"], parts[0]["source"])
        write_result(out, {**start, "relations": relations})


def _write(path: Path, content: Any) -> None:
    with atomic_path(path) as scratch:
        scratch.write_text(json.dumps(content))
