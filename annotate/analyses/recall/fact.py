"""One fact's report, whether the analysis read the fact or someone typed it."""

from django.http import Http404

from annotate.analyses.recall import figures
from annotate.analyses.recall.keys import labelled_keys, unmined
from annotate.analyses.recall.waterfall import waterfall_figure
from annotate.analyses.report import Report
from annotate.runs.models import Job
from annotate.stats.estimate import signed
from mining.analyses.recall.shape import Fact, Mechanism, RecallResult


def fact_of(result: RecallResult, relation: int, number: int) -> Fact:
    try:
        return result["relations"][relation]["facts"][number]
    except IndexError as error:
        raise Http404("This analysis has no such fact.") from error


def named(mechanisms: list[Mechanism]) -> list[tuple[str, Mechanism]]:
    return [(figures.MECHANISMS[one["name"]], one) for one in mechanisms]


def fact_report(job: Job, fact: Fact) -> Report:
    rank = f"The answer's first token ranks {fact['rank']:,} among the model's next tokens"
    waterfall = fact["waterfall"]
    if waterfall is None:
        return Report(f"{rank}, so this fact was dropped.", [], {"fact": fact, "keys": []})
    logit, heads, blocks = (
        signed(value, ".2f")
        for value in (fact["centred_logit"], sum(waterfall["attention"]), sum(waterfall["mlps"]))
    )
    drawn = [waterfall_figure(waterfall, fact["centred_logit"])]
    if fact["mechanisms"]:
        drawn.append(figures.additivity_figure(fact["mechanisms"]))
    keys = labelled_keys(job, waterfall["keys"])
    context = {
        "fact": fact,
        "keys": keys,
        "unmined": unmined(keys),
        "heads": figures.heads_table(waterfall["heads"]),
        "mechanisms": named(fact["mechanisms"]),
    }
    finding = (
        f"{rank}. Of its centred logit of {logit}, attention heads write {heads} and feed-forward "
        f"blocks {blocks}."
    )
    return Report(finding, drawn, context)
