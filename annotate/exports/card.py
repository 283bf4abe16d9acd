"""The card of a Hugging Face data set: where its rows came from, and whose labels they are."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from django.db.models import Count

from annotate.exports.contents import Contents
from annotate.exports.tables import TABLES
from annotate.reports.labels import StudyData
from annotate.reports.methods.units import described
from annotate.reports.questions import question_agreement
from annotate.runs.mining_method import full_unit_name, method_of, mined_by_keylore
from annotate.runs.models import Run
from annotate.stats.agreement import agreement
from annotate.stats.categories import CATEGORIES, category_codes
from annotate.stats.ratings import Ratings
from annotate.studies.answers import Status, study_answers
from annotate.studies.models import Adjudication, Study
from annotate.studies.patterns import masks_of
from annotate.studies.sources import of_one_model
from mining import __version__

_STATUSES = {
    Status.COUNTED: "A person’s answer that counts",
    Status.SURPLUS: "A person’s answer to a key that already had its number of people",
    Status.MODEL: "A model rater’s answer",
    Status.SUPERSEDED: "Its author revised it",
    Status.LATER: "Made after its author was unblinded",
    Status.EXCLUDED: "Its author or its key is excluded",
    Status.PRACTICE: "An answer to a practice key",
}
_BY_CLAUDE = " The answers are model-labelled by Claude, Anthropic’s model. No person labelled it."
COLUMN_NOTES = {
    "key": "`L9N652` is layer 9, index 652. Decoys and practice keys are numbered. In a mixed "
    "study, `S2L9N652` is of the second source",
    "source": "Which of the study’s runs it is from. Never pool sources by `layer`",
    "unit": "`key`, or `feature` for one of a sparse dictionary",
    "expert": "In a mixture of experts: `expert 3`, or `shared expert`",
    "active_share": "The firing rate: the share of the corpus’s prefixes on which it is active",
    "decoy": "For a control, `random_prefixes` or `random_direction`",
    "annotation": "Names one answer, and joins the tables of answers",
    "in_figures": "A person’s counted answer to a real key: what reports are computed from",
    "rank": "A trigger’s place in its key. With `key`, it joins `triggers`",
    "category": "`shallow`, `semantic`, `both` or `not-covered`, by the patterns that cover it",
    "origin": "In verification: `reserve` or `lower` for the key’s own prefixes, else `other_key` "
    "or `random`",
    "seen_results": "Whether whoever made an exclusion was unblinded by then",
    "shown": "False for the reserve, which annotators did not see",
    "shown_next_tokens": "The rater had been sent next tokens. Empty if that was not recorded",
    "shown_coefficients": "Likewise for the heat map of per-token coefficients",
    "hand_picked": "The study took the key by name, not in a sample. Empty if not recorded",
    "coefficient": "The key’s memory coefficient at the prefix’s last token. For a random "
    "direction, its dot product with the block’s input. Empty for random prefixes",
    "scored_in": "The precision that gave `coefficient`",
    "in_study": "False for a key that only a model was given",
    "categories": "Each prefix’s category, by rank. Empty where the model gave no answer",
    "row_ranks": "The rank of the trigger in each row of the prompt",
    "role": "In a conversation, whose turn the prefix ends in",
    "question": "A question’s name. It joins `questions`, which has the wording",
    "value": "The response: a scale’s point, a choice or free text. In Parquet it is all text",
    "corrected_at": "When this wording was replaced. Empty for the wording that stands",
}


def dataset_card(contents: Contents, tables: list[str]) -> str:
    study = contents.study
    parts = [
        _front_matter(study, tables),
        f"# {_plain(study.name)}",
        f"{summary(study)} The method is that of Geva, Schuster, Berant and Levy (2021), "
        "*Transformer Feed-Forward Layers Are Key-Value Memories*. Layers, keys and ranks count "
        "from 0.",
        "## Provenance",
        *_provenance(contents),
        "The prefixes are quoted from the corpus, and its licence applies to them.",
        "## Who labelled it",
        *_raters(contents),
        "## Agreement",
        *(_agreement(contents) if study.asks_patterns else ()),
        *_on_questions(study),
        "## Tables",
        _table(("Configuration", "A row is"), ((f"`{n}`", TABLES[n].row) for n in tables)),
        _table(("Column", "Meaning"), ((f"`{n}`", note) for n, note in COLUMN_NOTES.items())),
        "## Guideline",
        *_guidelines(study),
    ]
    return "\n\n".join(parts) + "\n"


def summary(study: Study) -> str:
    whose = _BY_CLAUDE if study.rated_by_models else ""
    return f"The prefixes that most activate {_units(study)}, and {_collected(study)}.{whose}"


def _plain(value: Any) -> str:
    """One line that Markdown shows as it is."""
    return re.sub(r"[\\`*_\[\]<>&|#~$!]|:(?=/)", r"\\\g<0>", " ".join(str(value).split()))


def _table(head: tuple[str, ...], rows: Iterable[tuple[Any, ...]]) -> str:
    lines = [head, ("---",) * len(head), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def _front_matter(study: Study, tables: list[str]) -> str:
    from huggingface_hub import DatasetCardData

    configs = [
        {"config_name": name, "data_files": f"data/{name}.parquet", "default": name == tables[0]}
        for name in tables
    ]
    name, tags = " ".join(study.name.split()), ["interpretability", "keylore"]
    return f"---\n{DatasetCardData(pretty_name=name, tags=tags, configs=configs).to_yaml()}\n---"


def _units(study: Study) -> str:
    whose = "a language model’s" if of_one_model(study.runs) else "language models’"
    return f"{whose} {' and '.join(dict.fromkeys(f'{full_unit_name(run)}s' for run in study.runs))}"


def _collected(study: Study) -> str:
    found = ["the patterns that raters found in them"] * study.asks_patterns
    return " and ".join(
        found + ["raters’ responses to questions about them"] * bool(study.questions)
    )


def _provenance(contents: Contents) -> Iterator[str]:
    def facts(rows: Iterable[tuple[str, Any]]) -> str:
        return _table(("", ""), ((name, _plain(value)) for name, value in rows if value))

    study = contents.study
    if not study.is_mixed:
        yield facts([*run_facts(study, study.run), *study_facts(contents)])
        return
    yield facts(study_facts(contents))
    for number, (run, name) in enumerate(study.sources, 1):
        yield f"### Source {number}: {_plain(name)}"
        yield facts(run_facts(study, run))


def run_facts(study: Study, run: Run) -> Iterator[tuple[str, Any]]:
    stated = run.provenance
    yield "Model", run.model
    yield "Revision", run.revision
    for used in stated.dictionaries:
        yield f"Dictionary of layer {used.layer}", described(used)
    yield from method_of(run, run.keys.filter(tasks__study=study))
    yield "End of the ranking", stated.sign
    yield "Corpus", run.corpus and run.corpus.name
    yield "Part read", "The start only" if stated.source.stopped_early else None
    yield "Corpus credit", run.corpus and run.corpus.credit
    yield "Corpus hash", stated.source.hash
    yield f"{stated.unit.capitalize()}s", stated.sentences
    yield "Sentences cut short", stated.cut_sentences
    yield "Prefixes scored", stated.prefixes
    yield (
        "Mining seed",
        str(stated.seed) if mined_by_keylore(run) and stated.seed is not None else None,
    )


def study_facts(contents: Contents) -> Iterator[tuple[str, Any]]:
    study = contents.study
    units = " and ".join(dict.fromkeys(f"{run.unit_name}s" for run in study.runs)).capitalize()
    yield "Study seed", str(study.seed)
    yield units, sum(item.key_index is not None for item in contents.items)
    yield f"{units} excluded", sum(item.excluded for item in contents.items)
    yield "Raters excluded", study.members.filter(excluded=True).count()
    yield "Decoys", str(sum(bool(item.decoy) for item in contents.items))
    yield "Basis rule", "; ".join(f"{b}: {kind}" for b, kind in sorted(study.basis_rule.items()))
    yield "Exported by", f"Keylore {__version__}"


def _raters(contents: Contents) -> Iterator[str]:
    counts = {status: [0, 0] for status in _STATUSES}
    raters: tuple[set[int], set[int]] = set(), set()
    for batch in contents.batches():
        tasks = [item.task_id for item in batch]
        for answer in study_answers(contents.study, tasks, patterns=False):
            counts[answer.status][answer.by_model] += 1
            raters[answer.by_model].add(answer.member_id)
    finals = (
        Adjudication.objects.filter(task__study=contents.study, task__excluded=False)
        .values("task")
        .distinct()
    )
    yield (
        f"People who answered: {len(raters[False])}. Model raters: {len(raters[True])}. "
        "Rows where `model_labelled` is true are model-labelled; the rest are people’s. "
        f"Raters appear under {'their user names' if contents.names else 'pseudonyms'}."
    )
    yield _table(
        ("`status`", "Meaning", "People’s answers", "Model-labelled answers"),
        [
            *((f"`{status}`", meaning, *counts[status]) for status, meaning in _STATUSES.items()),
            ("`adjudicated`", "A key’s final answer, apart from the originals", finals.count(), 0),
        ],
    )


def _ratings(contents: Contents) -> Ratings:
    """The `ratings` table as numbers. A report would hold every pattern in memory at once."""
    width = max((item.size for item in contents.items), default=1)
    keys = {item.task_id: place for place, item in enumerate(contents.items)}
    raters = {name: place for place, name in enumerate(contents.raters.values())}
    blocks = [np.zeros((4, 0), np.int32)]
    for batch in contents.batches():
        counted = [each for each in contents.responses(batch) if each.in_figures]
        patterns = [masks_of(each.patterns) for each in counted]
        about = [(keys[r.item.task_id], raters[r.annotator], r.item.size) for r in counted]
        key, rater, size = np.array(about, np.int64).reshape(-1, 3).T
        row, rank = np.nonzero(np.arange(width) < size[:, None])
        label = category_codes(patterns, width)[row, rank]
        blocks.append(np.array([key[row] * width + rank, key[row], rater[row], label], np.int32))
    item, key, rater, label = np.concatenate(blocks, axis=1, dtype=np.int64)
    del blocks
    return Ratings(item, key, rater, label, list(raters), CATEGORIES)


def _agreement(contents: Contents) -> Iterator[str]:
    found = agreement(_ratings(contents))
    if not found.shared_keys:
        yield "No overlap: no key has counted answers from two people."
        return
    yield (
        "Among people, on each prefix’s category, from the `ratings` table. Keys with two or more "
        f"answers: {found.shared_keys:,}. Intervals are from a bootstrap over keys"
        f"{', and approximate with so few' if found.observed.approximate else ''}. {found.note}"
    ).strip()
    figures = {
        "Krippendorff’s α": found.krippendorff_alpha,
        "Observed agreement": found.observed,
        "Fleiss’ κ": found.fleiss_kappa,
        "Gwet’s AC1": found.gwet_ac1,
    }
    rows = ((name, each.text(".3f"), each.interval_text(".3f")) for name, each in figures.items())
    yield _table(("Measure", "Value", "95% interval"), rows)


def _on_questions(study: Study) -> Iterator[str]:
    if any(question.level for question in study.scheme.questions):
        found = [
            (one.name, one.level, one.krippendorff_alpha)
            for one in question_agreement(StudyData(study))
        ]
        yield "Among people, on each scale and choice, from the `responses` table."
        yield _table(
            ("Question", "Level", "Krippendorff’s α", "95% interval"),
            (
                (f"`{name}`", level, a.text(".3f"), a.interval_text(".3f"))
                for name, level, a in found
            ),
        )


def answered_guidelines(study: Study) -> list[Any]:
    """The latest version, and every earlier one that an answer was made under, with `answers`."""
    versions = study.guidelines.annotate(answers=Count("annotations")).order_by("-version")
    return [guideline for place, guideline in enumerate(versions) if guideline.answers or not place]


def _guidelines(study: Study) -> Iterator[str]:
    for guideline in answered_guidelines(study):
        fence = "`" * (3 + max(map(len, re.findall("`+", guideline.text)), default=0))
        yield f"Version {guideline.version}. Answers made under it: {guideline.answers:,}."
        yield f"{fence}markdown\n{guideline.text}\n{fence}"
