"""The recall analysis as a job. A shard is one relation, because heads are classed by relation."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from mining.analyses.piecewise import Json, Piecewise, Plan
from mining.analyses.recall.attribution import Attributor
from mining.analyses.recall.facts import read_facts
from mining.analyses.recall.prompts import Prompt, encode_fact
from mining.analyses.recall.relation import analyse_relation
from mining.analyses.result import Header
from mining.catalog import RecallOptions
from mining.corpus import CorpusSummary
from mining.errors import UserError
from mining.forward.kernels import fast_kernels
from mining.models.loading import LoadedModel, load_tokenizer
from mining.work import Tick


class Recall(Piecewise[RecallOptions]):
    def divide(self, tick: Tick) -> Plan:
        summary = CorpusSummary()
        relations = read_facts(self.request.inputs, self.options.template, summary)
        tokenizer = load_tokenizer(self.request.model)
        source = {
            "hash": summary.hash,
            "files": summary.files,
            "facts": summary.sentences,
            "account": summary.account(),
            "notes": summary.notes(),
        }
        tasks = (
            {
                "name": relation.name,
                "templates": list(dict.fromkeys(fact.template for fact in relation.facts)),
                "prompts": [asdict(encode_fact(tokenizer, fact)) for fact in relation.facts],
            }
            for relation in relations
        )
        return Plan(source, ((len(task["prompts"]), task) for task in tasks))

    def measure(self, model: LoadedModel, task: Json, tick: Tick) -> Json:
        prompts = [Prompt(**fields) for fields in task["prompts"]]
        attributor = Attributor(model)
        with fast_kernels(model):
            relation = analyse_relation(
                attributor, task["name"], task["templates"], prompts, self.options, tick
            )
        return dict(relation)

    def summarise(self, head: Header, notes: Json, pieces: list[Json]) -> Mapping[str, Any]:
        if not any(relation["kept"] for relation in pieces):
            facts = [fact for relation in pieces for fact in relation["facts"]]
            best = min(facts, key=lambda fact: fact["rank"])
            knows = f"knows none of these {len(facts):,} facts"
            raise UserError(
                f"The model {knows if facts[1:] else 'does not know this fact'}: "
                f"no answer's first token is in its top {self.options.top_rank}. "
                f"The nearest is “{best['answer']}” after "
                f"“{best['prompt']}”, at rank {best['rank']:,}. Try another template or a larger "
                "model, or set the top rank to 0 to keep every fact."
            )
        return {**head, "relations": pieces}
