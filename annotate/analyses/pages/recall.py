"""How heads and feed-forward blocks add up to a recalled fact, relation by relation."""

from collections.abc import Mapping
from typing import Any

from django import forms
from django.core.paginator import Paginator

from annotate.analyses.recall import figures
from annotate.analyses.recall.fact import named
from annotate.analyses.recall.keys import labelled_keys, unmined
from annotate.analyses.report import Report
from annotate.figures import Column, Table
from annotate.runs.models import Job
from annotate.stats.estimate import signed
from annotate.web.forms import valid_data
from mining.analyses.recall.shape import RecallResult, Relation

SHOWS_KEYS = True
_FACTS_A_PAGE = 50
_CSV_FIELDS = {
    "facts": (
        *("subject", "answer", "prompt", "target", "prediction"),
        *("rank", "centred_logit", "ambiguous"),
    ),
    "heads": ("layer", "head", "start", "subject", "relation", "end", "kind"),
    "keys": ("layer", "index", "coefficient", "attribution"),
}


class _Choice(forms.Form):
    def __init__(self, query: Mapping[str, Any], relations: int) -> None:
        super().__init__(query)
        self.fields["relation"] = forms.IntegerField(
            required=False, min_value=0, max_value=relations - 1
        )
        self.fields["page"] = forms.IntegerField(required=False, min_value=1)
        self.fields["source"] = forms.ChoiceField(required=False, choices=figures.SOURCES)


def report(job: Job, result: RecallResult, query: Mapping[str, Any]) -> Report:
    """`relation` is a place in the result, and `source` the group that the heat map shows."""
    relations = result["relations"]
    asked = valid_data(_Choice(query, len(relations)))
    number = asked["relation"]
    if number is None:
        number = next(at for at, each in enumerate(relations) if each["kept"])
    relation = relations[number]
    keys = labelled_keys(job, relation["keys"])
    context = {
        "relations": [{**each, **_totals(each)} for each in relations],
        "relation": relation,
        "relation_number": number,
        "sources": figures.SOURCES,
        "source": asked["source"],
        "mechanisms": named(relation["mechanisms"]),
        "keys": keys,
        "unmined": unmined(keys),
        "page": Paginator(list(enumerate(relation["facts"])), _FACTS_A_PAGE).get_page(
            asked["page"]
        ),
        "largest_error": f"{max(each['largest_error'] for each in relations):.1e}",
    }
    drawn = []
    if relation["kept"]:
        drawn = [
            figures.layers_figure(relation),
            figures.heads_figure(relation, asked["source"]),
            figures.classes_figure(relation, _threshold(result)),
            figures.additivity_figure(relation["mechanisms"]),
            figures.knockouts_figure(relation),
            figures.thresholds_figure(relation),
        ]
    tables = {f"all_{part}": _across(relations, part) for part in _CSV_FIELDS}
    return Report(_finding(relation), drawn, context, tables)


def _threshold(result: RecallResult) -> str:
    return str(result["options"].get("threshold", "")).removesuffix(".0")


def _totals(relation: Relation) -> dict[str, float | None]:
    if not relation["kept"]:
        return {"from_heads": None, "from_blocks": None, "from_rest": None}
    return {
        "from_heads": sum(map(figures.drawn_from, relation["heads"])),
        "from_blocks": sum(relation["mlps"]),
        "from_rest": (relation["embeddings"] or 0) + (relation["biases"] or 0),
    }


def _finding(relation: Relation) -> str:
    name, facts = relation["name"], len(relation["facts"])
    if not relation["kept"]:
        return f"The model ranks none of the {facts:,} answers of “{name}” high enough to be kept."
    logit, heads, blocks, _ = (
        signed(value or 0, ".2f")
        for value in (relation["centred_logit"], *_totals(relation).values())
    )
    return (
        f"For “{name}”, with {relation['kept']:,} of {facts:,} facts kept, attention heads write "
        f"{heads} of the answer's mean centred logit of {logit}, and feed-forward blocks {blocks}."
    )


def _across(relations: list[Any], part: str) -> Table:
    fields = _CSV_FIELDS[part]
    return Table(
        [Column(name) for name in ("relation_name", *fields)],
        [[each["name"], *(row[f] for f in fields)] for each in relations for row in each[part]],
    )
