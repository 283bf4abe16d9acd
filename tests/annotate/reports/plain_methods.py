"""What a study's methods must say, worked out plainly from the log of its history.

`expected` gives a regular expression for each sentence, under the name of its claim.
"""

import re
from collections import Counter, defaultdict
from itertools import pairwise
from statistics import mean

from mining import __version__

DROPPED = {
    "skipped_files": "files?",
    "malformed_rows": "malformed rows?",
    "headings": "headings?",
    "title_lines": "lines? above a table",
    "boilerplate_lines": "lines? of licence text",
}


def n(count, noun):
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def between(counts):
    return " to ".join(map(str, sorted({min(counts), max(counts)})))


def joined(parts):
    return "(?:, | and )".join(parts)


def sort_answers(log, everyone):
    """The answers that count, the model's, and how many were surplus and late."""
    out = [] if everyone else [one.target for one in log.exclusions if one.undone is None]
    wanted = dict(log.study.tasks.values_list("id", "wanted"))
    answers = [a for a in log.answers if a.task.key_id]
    latest = {}
    for answer in answers:
        if not answer.late and answer.user not in out and answer.task.pk not in out:
            latest[answer.task.pk, answer.user] = answer  # It keeps its first place.
    people, models, places = [], [], Counter()
    for (task, user), answer in latest.items():
        if user.is_model:
            models.append(answer)
        else:
            places[task] += 1
            if places[task] <= wanted[task]:
                people.append(answer)
    surplus = sum(places.values()) - len(people)
    return people, models, surplus, sum(a.late for a in answers), out


def expected(log, source, everyone=False):
    people, models, surplus, late, out = sort_answers(log, everyone)
    settled = log.adjudicated - {target for target in out if isinstance(target, int)}
    own = {"people": people, "models": models}.get(source, people)
    if source == "adjudicated_only":
        own = [a for a in own if a.task.pk in settled]
    real = [a for a in own if a.task.pk in log.picked]
    tasks = {a.task.pk for a in real} | (settled if "adjudicated" in source else set())
    said = dict(_keys(log, tasks, set(out)))
    said |= dict(_mining(log.header, log.study, log.picked.keys() - set(out)))
    role = "model rater" if source == "models" else "annotator"
    if real:
        said |= dict(_labelling(log, own, real, role)) | dict(_asked(log, real))
        for by_model, who in ((False, "someone"), (True, "a model rater")):
            if verified := [
                one
                for one in log.verifications
                if one.user.is_model == by_model and one.user not in out
                if any(one.answer is answer for answer in people)
            ]:
                said[f"verified by {who}"] = _verified(verified, who)
    else:
        said["nobody"] = f"No {role}’s answer enters these figures."

    if source == "models":
        said["model-labelled"] = "The shares are model-labelled: no person’s answer enters them."
    elif rated := {a.task.pk for a in models if a.task.pk in log.picked}:
        keys = f"{n(len(rated), 'key')} of the study’s own"
        said["models apart"] = f"In addition, 1 model rater labelled {keys}; .*"
    if settled and "adjudicated" in source:
        said["adjudicated"] = f"For {n(len(settled), 'key')}, the shares use the answer of an adj.*"
    elif settled:
        said["adjudicated apart"] = f"An adjudicator .* {n(len(settled), 'key')}, which .* not use."
    aside = [f"{n(surplus, 'answer')} beyond the number wanted for a task"] * bool(surplus)
    aside += [f"{n(late, 'answer')} made after the rater was unblinded"] * bool(late)
    if aside:
        said["set aside"] = f"We set aside {joined(aside)}."
    said |= dict(_exclusions(log, everyone))
    replaced = settled if "adjudicated" in source else set()
    if any(a.has_basis for a in real if a.task.pk not in replaced):
        said["rule"] = (
            "Where a pattern named its basis, we counted wording, word piece and syntax as "
            "shallow, and word class and topic as semantic."
        )
    if tasks:
        intervals = ", with Wilson intervals .*" if len(tasks) > 1 else "."
        said["shares"] = f"Shares are averaged over a key’s answers and then over keys{intervals}"
    # Nobody adjudicates a response.
    return said | dict(_responses(log, models if source == "models" else people, people))


def _keys(log, labelled, out):
    header, run = log.header, log.study.run
    verb, tasks = ("studied", labelled) if labelled else ("chose", log.picked.keys() - out)
    index_of = dict(log.study.tasks.values_list("id", "key__index"))
    exact = sum(index_of[task] < log.rough_from for task in tasks)
    precision = "bfloat16, with the triggers rescored in float32"
    if header["dtype"] == "float32":
        precision = "float32"
    elif not exact:
        precision = "bfloat16, with no rescoring in float32"
    elif exact < len(tasks):
        precision += f" for {exact} of the {len(tasks)} keys"
    model, tool = rf"of tests/tiny \({precision}\)", f"with Keylore {__version__}."
    if not tasks:
        yield "no keys", f".*, we chose 0 feed-forward keys {model}, {tool}"
        return
    layer_of = dict(log.study.tasks.values_list("id", "key__layer"))
    layers = Counter(layer_of[task] for task in tasks)
    each, named = between(layers.values()), joined(map(str, sorted(layers)))
    claim, where = {
        1: ("one layer", rf"in layer {named} of its 3 \(counted from 0\)"),
        2: ("some layers", rf"{each} in each of 2 of its 3 layers \({named}, counted from 0\)"),
        3: ("all layers", f"{each} in each of its 3 layers"),
    }[len(layers)]
    yield claim, f".*, we {verb} {n(len(tasks), 'feed-forward key')} {model}, {where}, {tool}"
    if labelled and (rest := log.picked.keys() - tasks):
        skipped = len(rest & log.skipped)
        why = rf" \({skipped} skipped by an annotator\)" if skipped else ""
        yield (
            "unlabelled, some skipped" if skipped else "unlabelled",
            f"The study held {len(log.picked)} keys, of which {len(rest)} ha(s|ve) no answer in "
            f"these figures{why}.",
        )

    taken = set(log.study.tasks.values_list("key", flat=True))
    left = [key for key in run.keys.filter(decoy="") if key.pk not in taken]
    spare = {key.layer for key in left if key.size > 2 and not key.flags}
    ways = Counter(
        bool(header["options"]["keys"])
        or (log.picked[task] if layer_of[task] in spare else bool(log.picked[task]))
        for task in tasks
    )
    words = {True: "hand-picked", False: "sampled at random within layers"}
    if set(ways) == {None}:
        yield "choice unknown", "How the keys were chosen was not recorded."
    elif len(ways) == 1:
        yield words[True in ways], f"The (key was|keys were) {words[True in ways]}."
    else:
        known = joined(f"{ways[way]} (was|were) {words[way]}" for way in words if ways[way])
        unknown = f"; for {ways[None]}, how was not recorded" if ways[None] else ""
        yield "mixed choice", f"Of these, {known}{unknown}."
    if ways[True]:
        yield "no estimate", "Figures that include hand-picked keys do not estimate .*"
    for claim, count in (
        ("were never active on the corpus", sum(bool(key.flags) for key in left)),
        ("had fewer than 25 distinct active prefixes", sum(key.size < 25 for key in left)),
    ):
        if count and ways[True] < len(tasks):
            yield claim, f"Keys that {claim} were left out: {count} of the 12 mined."


def _mining(header, study, tasks):
    each = {"sentences": "sentence", "lines": "line was taken as a sentence and"}
    start = {
        None: "with no start token",
        "<|s|>": re.escape("after the start token <|s|>"),
        "": r"after the tokenizer’s start token .*not recorded\)",
    }[header.get("start_token", "")]
    part = "the start of " if header["corpus"]["stopped_early"] else ""
    size = rf"\({header['sentences']:,} sentences and {header['prefixes']:,} prefixes\)"
    cut, end = (
        header["cut_sentences"],
        {"positive": "highest", "negative": "lowest"}[header["sign"]],
    )
    which = f"sentence prefix of {part}the corpus {size}"
    which = f"Each {which} that fitted the model’s context" if cut else f"Every {which}"
    kept = f"the {'25 ' * bool(tasks)}distinct prefixes with the {end} memory coefficients"
    yield end, f"{which} was scored at its last token, and each key kept {kept}, at most one .*"
    split = header["corpus_options"]["split"]
    yield start, f"Each {each[split]} ran alone, {start}, and .* read at .* down projection."
    if cut:
        lost = f"{header['cut_tokens']:,} tokens"
        yield "cut", f"The context cut {n(cut, 'sentence')} short, leaving {lost} unscored."
    parts = [f"{header['corpus'][k]} {noun}" for k, noun in DROPPED.items() if header["corpus"][k]]
    if bare := header["tokenless_sentences"]:
        parts.append(f"{n(bare, 'sentence')} with no token")
    if parts:
        yield "dropped", f"From the corpus we dropped {joined(parts)}."
    yield (
        "seeds",
        f"The random seed was {header['seed']} for mining and {study.seed} for the study.",
    )


def _labelling(log, own, real, role):
    raters, per_key = {a.user for a in real}, Counter(a.task.pk for a in real)
    shared = sum(count > 1 for count in per_key.values())
    overlap = f", with two or more on {shared}" if 0 < shared < len(per_key) else ""
    yield (
        role,
        rf"In all, {n(len(raters), role)} labelled {n(len(per_key), 'key')} "
        rf"\({between(per_key.values())} a key{overlap}\).",
    )
    yield "task", "They (saw|were sent) each key’s prefixes in shuffled order, .* least 3 prefixes."
    total = n(len(real), "answer")
    for sent, name in (("next_token", "the next token"), ("pieces", "per-token coefficients")):
        flags = [a.shown[sent] for a in real]
        if all(flags):
            yield f"always {name}", f"They were shown {name}."
        elif any(flags):
            some = f"{'at least ' * (None in flags)}{flags.count(True)} of {total}"
            yield f"sometimes {name}", f"They were shown {name} for {some}."
    if unknown := sum(None in a.shown.values() for a in real):
        yield (
            "screen unknown",
            f"What came with the prefixes was not recorded for {unknown} of {total}.",
        )
    firsts = [next(a for a in log.answers if a.user == user) for user in raters]
    if practised := sum(not a.task.key_id for a in firsts):
        who = "They" if practised == len(raters) else f"Of the {len(raters)}, {practised}"
        yield f"practice: {who[:2]}", f"{who} did practice with feedback first."
    versions = sorted(Counter(a.version for a in real).items())
    if len(versions) == 1:
        yield "one guideline", rf"The answers .* written guideline \(version {versions[0][0]}\)."
    else:
        parts = (f"{count} (answers? w\\w+ made )?under version {v}" for v, count in versions)
        yield "guidelines", rf".* changed midway \({len(versions)} versions\): {joined(parts)}."
    if aided := sum(a.aided for a in real):
        yield "aids", f"Selection aids, such as search, were used in {aided} of {total}."
    decoys = Counter(kind for _, kind in {(a.task.pk, a.task.key.decoy) for a in own})
    sets, directions = decoys["random_prefixes"], decoys["random_direction"]
    parts = [f"{n(sets, 'set')} of random prefixes"] * bool(sets)
    parts += [f"the top prefixes of {n(directions, 'random direction')}"] * bool(directions)
    if parts:
        yield "controls", f"As controls .* labels for {joined(parts)}, mixed in unmarked."


def _asked(log, real):
    if not log.wordings:
        return
    total = n(len(real), "answer")
    sort, why = (sum(name in a.responses for a in real) for name in ("sort", "why"))
    yield (
        "questions",
        re.escape(
            f"They were also asked “{log.wordings[-1][0]}”, on a scale from 1 (Unclear) to 5 "
            "(Clear); “What sort?”, as a choice among “word”, “topic” and “none” (optional, and "
            f"given in {sort} of {total}); “Why?”, in free text (optional, and given in {why} of "
            f"{total})."
        ),
    )
    for number, ((old, _), (new, place)) in enumerate(pairwise(log.wordings)):
        if before := sum(a is earlier for a in real for earlier in log.answers[:place]):
            change = re.escape(f"the text of question “clarity” from “{old}” to “{new}”.")
            yield f"correction {number}", f".*, after {before} of {total}, we corrected {change}"


def _responses(log, own, people):
    """The scale is required, so it has every answer that the choice has."""
    scores = defaultdict(list)
    for answer in own:
        if answer.responses and answer.task.pk in log.picked:
            scores[answer.task].append(answer.responses["clarity"])
    if not scores:
        return
    intervals = r", with Wilson .* \(a scale is taken as .*\)" * (len(scores) > 1)
    yield "responses", f"Responses are averaged over a key’s raters and then over keys{intervals}."
    layers = Counter(task.key.layer for task in scores)
    if len(scores) > 2 and len(layers) > 1 and len(set(map(mean, scores.values()))) > 1:
        yield "scale trend", "A scale’s trend is Spearman’s ρ .* 1,999 permutations(, with .*)?."
    if any(answer.task.key.decoy for answer in own):
        yield "responses to decoys", "Responses are set against those to decoys by .*"
    levels = []
    for name, level in (("clarity", "ordinal for a scale"), ("sort", "nominal for a choice")):
        raters = Counter(a.task for a in people if name in a.responses and a.task.pk in log.picked)
        levels += [level] * (max(raters.values(), default=0) > 1)
    if levels:
        yield (
            "question α",
            f"Agreement on a question is .* annotators, {joined(levels)}(, with .*)?.",
        )


def _verified(done, who):
    """These runs have no store, and so no prefixes from lower in a key's range."""
    keys, shown = {one.answer.task.pk for one in done}, sum((one.shown for one in done), Counter())
    others = [
        f"{shown[origin]} {text}"
        for origin, text in (
            ("other", "from those ranks of other keys in the layer"),
            ("random_prefixes", "drawn at random from the corpus"),
        )
        if shown[origin]
    ]
    return (
        rf"For {n(len(keys), 'key')}, {who} who had not .* \(in all, {shown['own']} from ranks 26 "
        rf"to 50\) from as many others \({joined(others)}\), in 5 to 10 pairs alike in .* speaker."
    )


def _exclusions(log, everyone):
    def noun(target):
        if isinstance(target, int):
            return "key"
        return "model rater" if target.is_model else "annotator"

    standing = [one for one in log.exclusions if one.undone is None]
    for what, seen in {(noun(one.target), one.seen) for one in standing}:
        group = [one for one in standing if (noun(one.target), one.seen) == (what, seen)]
        reasons = "; ".join(dict.fromkeys(f"“{one.reason}”" for one in group))
        when = "after" if seen else "before"
        yield (
            f"{what} excluded {when}",
            rf"We excluded {n(len(group), what)} (on|between) .*, {when} "
            rf"seeing results through Keylore's server \({reasons}\).",
        )
    if standing and everyone:
        yield "everyone", "These figures nevertheless include all that was excluded."
    if undone := [one.undone for one in log.exclusions if one.undone is not None]:
        yield (
            "undone",
            f".*, {n(len(undone), 'exclusion')} w.* undone, {sum(undone) or 'none'} of them af.*",
        )
