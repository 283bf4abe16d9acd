"""The whole report of a random study, against a plain implementation."""

import random
from dataclasses import replace
from fractions import Fraction
from itertools import combinations, permutations
from math import hypot
from statistics import mean

import pytest
from django.utils import timezone

from annotate.studies.models import Verification
from tests.support import factories, studies
from tests.support import plain_report as plain

RULE = {"wording": "shallow", "syntax": "shallow", "word_class": "semantic", "topic": "semantic"}
WANTED = 3


def random_run(rng):
    """Keys of different sizes, some of them drawn from few documents."""
    records = []
    for record in factories.key_records(layers=4, keys=4):
        documents = rng.choice([2, 3, 40])
        shown = record.triggers[: rng.choice([25, 25, 11])]
        shown = [replace(one, document_index=rng.randrange(documents)) for one in shown]
        records.append(replace(record, triggers=shown, reserve=record.reserve[:2]))
    run = factories.run(layers=4, records=records)
    for key in run.keys.all():
        key.last_token_share = rng.randrange(9) / 8
        key.save()
    return run


def random_answer(rng, size, favourites):
    patterns = []
    for ranks in rng.sample(favourites, rng.randint(0, 3)):
        basis = rng.choice(["", *RULE])
        kind = RULE.get(basis) or rng.choice(["shallow", "semantic"])
        patterns.append(studies.pattern(kind, sorted({*ranks, rng.randrange(size)}), basis=basis))
    return patterns


def label(task, rng, raters, adjudicator):
    """Submit all sorts of answer, and keep a plain account of those that should count."""
    shown = task.key.triggers.filter(rank__lt=task.key.size)
    key = {
        **{name: getattr(task.key, name) for name in ("layer", "index", "decoy", "size")},
        "baseline": Fraction(task.key.last_token_share),
        "documents": [trigger.document_index for trigger in shown],
        **{"answers": {}, "model": {}, "final": {}, "annotations": {}},
    }
    favourites = [rng.sample(range(key["size"]), rng.randint(3, 8)) for _ in range(3)]
    for name in rng.choices(list(raters), k=rng.choice([0, 1, 4, 6, 8, 8])):
        patterns, later = random_answer(rng, key["size"], favourites), rng.random() < 0.1
        made = studies.submit(task, raters[name], *patterns, unblinded=later)
        if later:
            continue
        if name == "model-1":
            key["model"][name] = patterns
        elif name in key["answers"] or len(key["answers"]) < WANTED:
            key["answers"][name], key["annotations"][name] = patterns, made
    for _ in range(rng.choice([0, 0, 1, 2]) if key["answers"] and not key["decoy"] else 0):
        key["final"]["final"] = random_answer(rng, key["size"], favourites)
        studies.adjudicate(task, adjudicator, *key["final"]["final"])
    return key


@pytest.fixture(params=[0, 1])
def labelled(request, people, admin):
    rng = random.Random(request.param)
    run, model = random_run(rng), factories.user("bot", is_model=True)
    # Another study of the same keys must leave no trace in this one.
    other = studies.study(run, people)
    studies.submit(studies.key_tasks(other)[0], people[0], studies.pattern())
    study = studies.study(
        run, [*people, model], layers=[0, 1, 3], decoy_share=0.35, annotators_per_key=WANTED
    )
    raters = {member.pseudonym: member.user for member in study.members.all()}
    studies.submit(study.tasks.exclude(practice=None).first(), people[0], studies.pattern())
    tasks = study.tasks.filter(practice=None).order_by("key__layer", "key__index", "position")
    return study, [label(task, rng, raters, admin) for task in tasks]


def view(keys, answers=lambda key: key["answers"], decoy=""):
    chosen = [key | {"answers": answers(key)} for key in keys if key["decoy"] == decoy]
    return [key for key in chosen if key["answers"]]


def only(*raters):
    return lambda key: (
        {name: key["answers"][name] for name in raters} if {*raters} <= {*key["answers"]} else {}
    )


def edited(edit):
    return lambda key: {name: edit(key, patterns) for name, patterns in key["answers"].items()}


def documents(key, pattern):
    return len({key["documents"][rank] for rank in pattern["ranks"]})


VARIANTS = {
    (): lambda key: key["answers"],
    ("answers", "annotator-2"): only("annotator-2"),
    ("answers", "adjudicated"): lambda key: key["final"] or key["answers"],
    ("answers", "adjudicated_only"): lambda key: key["final"],
    ("answers", "model-1"): lambda key: key["model"],
    ("syntax", "semantic"): edited(
        lambda key, given: [
            p | {"kind": "semantic"} if p["basis"] == "syntax" else p for p in given
        ]
    ),
    ("many_documents", "true"): edited(
        lambda key, given: [p for p in given if documents(key, p) >= 3]
    ),
}


def ends(estimate):
    return pytest.approx([estimate["value"], estimate["low"], estimate["high"]], abs=1e-9)


def check_shares(found, keys):
    assert (found["keys"], found["answers"]) == (len(keys), sum(len(k["answers"]) for k in keys))
    for name, expected in plain.shares(keys).items():
        assert expected == ends(found[name]), name
    assert found["patterns_per_key"]["value"] == pytest.approx(plain.patterns_per_key(keys))


def check_values(found, expected):
    assert {name: found[name]["value"] for name in expected} == pytest.approx(expected)


def test_every_figure_equals_the_plain_one(labelled, report):
    study, keys = labelled
    check_distributions(study, keys, report)
    check_controls(study, keys, report)
    check_agreement(study, view(keys), report)
    check_keys(study, view(keys), report)


def check_distributions(study, keys, report):
    listed = {
        next(iter(one["query"].items())): one
        for one in report(study, "sensitivity")["variants"]
        if len(one["query"]) == 1
    }
    own = {(key["layer"], key["index"]): key for key in view(keys)}
    for query, answers in VARIANTS.items():
        found, chosen = report(study, **dict([query] if query else [])), view(keys, answers)
        shares = found["distribution"]
        check_shares(shares["overall"], chosen)
        assert [layer["depth"] for layer in shares["layers"]] == [0, 1 / 3, 2 / 3, 1]
        for layer in shares["layers"]:
            check_shares(layer, [key for key in chosen if key["layer"] == layer["layer"]])
        if len(chosen) > 2 and len({key["layer"] for key in chosen}) > 1:
            assert shares["trend"]["rho"]["value"] == pytest.approx(plain.rho(chosen))
        assert found["model_labelled"] == ("model-1" in query)
        people = chosen if "syntax" in query else view(keys)
        check_values(found["agreement"], plain.agreement(people))
        if query:
            assert (listed[query]["distribution"], listed[query]["shift"]) == (
                shares,
                found["shift"],
            )
            check_shift(found["shift"], chosen, own)


def check_shift(found, chosen, own):
    pairs = [(key, own[at]) for key in chosen if (at := (key["layer"], key["index"])) in own]

    def move(name, among):
        return float(mean(plain.key_share(a, name) - plain.key_share(b, name) for a, b in among))

    by_layer = [[pair for pair in pairs if pair[0]["layer"] == layer] for layer in range(4)]
    largest = max(abs(move(c, each)) for c in plain.CATEGORIES for each in by_layer if each)
    assert [found[name] for name in ("keys", "shallow", "semantic", "largest")] == pytest.approx(
        [len(pairs), move("shallow", pairs), move("semantic", pairs), largest]
    )


def check_controls(study, keys, report):
    rng, scores = random.Random(0), []
    truth = [True] * 10 + [False] * 10
    for key in view(keys)[:5]:
        scores.append([])
        for annotation in key["annotations"].values():
            for unblinded in (False, True):
                chosen = [rng.random() < 0.5 for _ in truth]
                Verification.objects.create(
                    annotation=annotation,
                    member=study.members.first(),
                    prefixes=[],
                    truth=truth,
                    chosen=chosen,
                    submitted_at=timezone.now(),
                    unblinded=unblinded,
                )
                if not unblinded:
                    scores[-1].append(Fraction(sum(chosen[:10]) + 10 - sum(chosen[10:]), 20))
    found = report(study)
    [verified] = found["verification"]
    expected = plain.share([mean(each) for each in scores], 20 * sum(map(len, scores)))
    assert expected == ends(verified["balanced_accuracy"])
    assert len(found["controls"]) == 3
    for control in found["controls"]:
        check_shares(control, view(keys, decoy=control["decoy"]))
    real, *decoys = found["controls"]
    for decoy in decoys:
        gap, ours, theirs = decoy["coverage_gap"], real["coverage"], decoy["coverage"]
        if theirs["value"] is None:
            assert (gap, decoy["keys"]) == (None, 0)
            continue
        value = ours["value"] - theirs["value"]
        if theirs["high"] is None:
            low = None
        else:
            low = value - hypot(ours["value"] - ours["low"], theirs["high"] - theirs["value"])
        assert (gap["difference"]["value"], gap["difference"]["low"]) == pytest.approx((value, low))
        assert f"p = {gap['p_value']:.3f}" in decoy["finding"]
    for layer in found["last_token_baseline"]:
        held = [key for key in keys if not key["decoy"] and key["layer"] == layer["layer"]]
        expected = plain.share([key["baseline"] for key in held], sum(key["size"] for key in held))
        assert expected == ends(layer["share"])
        assert (layer["keys"], layer["mined_keys"]) == (len(held), 4)
    drawn = [documents(k, p) for k in view(keys) for given in k["answers"].values() for p in given]
    assert found["patterns"] == len(drawn)
    assert found["few_document_patterns"] == sum(count < 3 for count in drawn) > 0


def check_agreement(study, keys, report):
    found = report(study, "agreement")
    for part in (found, *found["layers"]):
        among = [key for key in keys if key["layer"] == part.get("layer", key["layer"])]
        shared = sum(len(key["answers"]) > 1 for key in among)
        assert part["prefixes"]["shared_keys"] == part["patterns"]["shared_keys"] == shared
        if shared:
            check_values(part["prefixes"], plain.agreement(among))
            check_values(part["patterns"], plain.pattern_agreement(among))
    real = [key["answers"] for key in view(keys)]
    matches = patterns = 0
    for here in real:
        for one, other in permutations(here, 2):
            elsewhere = [there[other] for there in real if there is not here and other in there]
            for theirs in elsewhere:
                count = len(here[one]) + len(theirs)
                pair = [{"answers": {"a": here[one], "b": theirs}}]
                f1 = plain.pattern_agreement(pair)["f1"] if count else 0
                matches, patterns = (
                    matches + f1 * count / len(elsewhere),
                    patterns + count / len(elsewhere),
                )
    assert found["chance_f1"]["value"] == pytest.approx(matches / patterns)
    pairs = sorted({pair for key in keys for pair in combinations(sorted(key["answers"]), 2)})
    for raters, pair in zip(pairs, found["pairs"], strict=True):
        among = view(keys, only(*raters))
        assert (pair["prefixes"]["first"], pair["prefixes"]["second"]) == raters
        assert pair["prefixes"]["cohen_kappa"]["value"] == pytest.approx(plain.cohen(among))
        check_values(pair["patterns"], plain.pattern_agreement(among))
    assert {pair["prefixes"]["first"] for pair in found["model_pairs"]} == {"model-1"}
    disputes = {
        (key["layer"], key["index"]): mean(
            a != b for item in plain.items([key]) for a, b in combinations(item, 2)
        )
        for key in keys
        if len(key["answers"]) > 1
    }
    worst = sorted(filter(disputes.get, disputes), key=disputes.get, reverse=True)[:10]
    assert [((d["layer"], d["index"]), d["disagreement"]) for d in found["disputed"]] == [
        (key, pytest.approx(disputes[key])) for key in worst
    ]


def check_keys(study, keys, report):
    def indices(**query):
        return [(key["layer"], key["index"]) for key in report(study, "keys", **query)["results"]]

    def named(chosen):
        return [(key["layer"], key["index"]) for key in chosen]

    semantic = [key for key in keys if key["layer"] == 1 and plain.key_share(key, "semantic")]
    semantic.sort(key=lambda key: -plain.key_share(key, "semantic"))
    assert indices(layer=1, category="semantic") == named(semantic)
    assert indices(flagged="true") == named(
        key
        for key in keys
        if any(documents(key, p) < 3 for given in key["answers"].values() for p in given)
    )
    pair = ["annotator-1", "annotator-3"]
    assert indices(labelled_by=pair) == named(view(keys, only(*pair)))
    assert indices(page=2, page_size=3) == named(keys[3:6])
