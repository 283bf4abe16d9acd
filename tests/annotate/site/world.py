"""An installation with one of everything, in which all text that users write looks like markup."""

import json
import re
from dataclasses import dataclass

from django.core.files.base import ContentFile

from annotate.accounts import links, tokens
from annotate.accounts.secrets import digest, new_secret
from annotate.crowd import joining, stages
from annotate.crowd.links import make_link
from annotate.labelling import claims, verification
from annotate.rating import jobs
from annotate.rating.options import Order
from annotate.runs.corpora import add_corpus
from annotate.runs.models import Job, Probe
from annotate.runs.results import import_analysis, import_run
from annotate.studies import blinding, exclusions, guidelines, history
from mining.catalog import ANALYSES, KINDS
from mining.models.spec import ModelSpec
from mining.triggers.runfile import write_run_file
from mining.work import Request
from tests.support import factories, studies
from tests.support.steps import run_backwards
from tests.support.tiny import tiny_model, tiny_sentences

MARKUP = "\"'></script><b data-planted>"
ROLES = ("anonymous", "annotator", "outsider", "researcher", "admin", "participant")
"""The outsider is an annotator of another study. The participant came by the study's link."""
SENTENCES = [
    f"{MARKUP} {text}" if number % 2 else text for number, text in enumerate(tiny_sentences(90))
]


def make_results(folder):
    """Mine a tiny model and run every analysis on it, leaving `KIND.json` files in `folder`."""
    model = ModelSpec(str(tiny_model(folder / "model")))
    (corpus := folder / f"{MARKUP.replace('/', '')}.txt").write_text(
        "\n".join(SENTENCES), encoding="utf-8"
    )
    (facts := folder / "facts.jsonl").write_text(
        "".join(
            json.dumps({"relation": MARKUP, "template": f"{MARKUP} {{}} is in"} | fact) + "\n"
            for fact in (
                {"subject": MARKUP, "answer": "war"},
                {"subject": "ship", "answer": MARKUP},
            )
        ),
        encoding="utf-8",
    )
    options = {
        "mine": {"keys_per_layer": "3"},
        "ablation": {"max_triggers": 3},
        "composition": {"prefixes": 20},
        "recall": {"top_rank": 0},
    }
    store = folder / "run.store"
    for name, kind in KINDS.items():
        source = (
            ((str(facts),), {}) if kind.reads == "facts" else ((str(corpus),), {"split": "lines"})
        )
        triggers = store if kind.reuses_triggers else None
        request = Request(name, model, options.get(name, {}), *source, triggers)
        run_backwards(request, store if name == "mine" else folder / f"{name}.json")
    write_run_file(store, folder / "mine.json")


@dataclass
class World:
    people: dict
    analyses: dict
    parameters: dict
    """By name, or by (a word of the route's name, name) where routes differ."""
    queries: dict

    def address(self, route, **chosen):
        def value(match):
            special = (
                found
                for (word, name), found in self.parameters["special"].items()
                if name == match[1] and word in route.name
            )
            return str(chosen.get(match[1]) or next(special, None) or self.parameters[match[1]])

        return re.sub(r"<(\w+)>", value, route.pattern) + self.queries.get(route.name, "")


def make_world(results, visitor="admin"):
    """The visitor owns the things that only their owner may see: a token and a probe."""
    people = {
        name: factories.user(name, role)
        for name, role in zip(
            ROLES[1:-1], ("annotator", "annotator", "researcher", "admin"), strict=True
        )
    }
    owner, other = people.get(visitor, people["admin"]), factories.user(MARKUP)
    upload = ContentFile("\n".join(SENTENCES).encode(), "text.txt")
    corpus = add_corpus(uploads=[upload], name=MARKUP, credit=MARKUP)
    run = import_run(results / "mine.json", name=MARKUP)
    analyses = {kind: import_analysis(results / f"{kind}.json", name=MARKUP) for kind in ANALYSES}
    failed = Job.objects.create(
        kind="composition", name=MARKUP, model=MARKUP, corpus=corpus, state="failed", error=MARKUP
    )
    study, task = _labelled_study(run, people, other)
    elsewhere = studies.study(run, [people["outsider"]], open_to_all=False)
    for role in ("researcher", "admin"):
        blinding.unblind(people[role], [study, elsewhere], [run, *analyses.values()])
    member = study.members.get(user=people["annotator"])
    participant, way_back = _participant(study, people["admin"])
    people["participant"] = participant.member.user
    holder = participant.member if visitor == "participant" else member
    invitation, path = links.invite("annotator", people["admin"], MARKUP)
    token = tokens.issue_token(owner, MARKUP)[0]
    probe = Probe.objects.create(
        job=run, name="key_on_text", asked_by=owner, state="failed", error=MARKUP
    )
    practice_key = study.practice_keys.first()
    exclusion, addition = _corrections(study, people["admin"])
    model_job = _model_job(study, task)
    special = {
        ("crowd:arrive", "secret"): participant.link.secret,
        ("crowd:return", "secret"): way_back,
        ("crowd:link", "pk"): participant.link_id,
        ("crowd:participant", "pk"): participant.pk,
        ("rating:", "job_id"): model_job.pk,
        ("model-job", "pk"): model_job.pk,
        ("exclusion", "pk"): exclusion.pk,
        ("history", "pk"): addition.pk,
        ("person", "pk"): other.pk,
        ("invitation", "pk"): invitation.pk,
        ("token", "pk"): token.pk,
        ("corpus", "pk"): corpus.pk,
        (":job-", "pk"): failed.pk,
        (":run-", "pk"): run.pk,
        ("member", "pk"): member.pk,
        ("practice-key", "pk"): practice_key.pk,
        ("task", "pk"): task.pk,
        ("labelling", "pk"): study.pk,
        ("verification", "public_id"): verification.claim(member).public_id,
        ("analyses:head", "pk"): analyses["attention"].pk,
        ("analyses:sentence", "pk"): analyses["attention"].pk,
        ("analyses:fact", "pk"): analyses["recall"].pk,
        ("analyses:trace", "pk"): analyses["recall"].pk,
        ("analyses", "name"): "agreement",
    }
    parameters = {
        "special": special,
        "secret": path.split("/")[2],
        "token_id": token.pk,
        "user_id": other.pk,
        "link_id": invitation.pk,
        "corpus_id": corpus.pk,
        "run_id": run.pk,
        "job_id": failed.pk,
        "probe_id": probe.pk,
        "kind": "values",
        "action": "archive",
        "study_id": study.pk,
        "exclusion_id": exclusion.pk,
        "event_id": addition.pk,
        "member_id": member.pk,
        "key_id": practice_key.pk,
        "task_id": task.pk,
        "public_id": claims.claim(holder).public_id,
        "study_link_id": participant.link_id,
        "participant_id": participant.pk,
        "pk": analyses["values"].pk,
        "layer": task.key.layer,
        "index": task.key.index,
        "head": 1,
        "relation": 0,
        "number": 0,
        "name": "distribution",
        "form": "csv",
    }
    both = f"?study={study.pk}&study={elsewhere.pk}"
    queries = {
        "crowd:arrive": "?PROLIFIC_PID=newcomer",
        "reports:compare": both,
        "api:reports:compare-results": both,
        "api:reports:compare-figure": both,
        "api:planning:plan": "?layers=3&keys_per_layer=20",
        "exports:download": "?format=csv",
        "api:exports:study": "?format=csv",
        **dict.fromkeys(
            ("explorer:compare", "api:explorer:compare", "api:explorer:compare-keys"),
            f"?with={run.pk}",
        ),
        "api:explorer:descriptions": "?keys=0:1",
    }
    return World(people, analyses, parameters, queries)


def _participant(study, admin):
    """Someone who has read the guideline, and the secret of their return address."""
    link, secret = make_link(study, admin, name=MARKUP, consent=MARKUP, places=2), new_secret()
    one = joining.answer_consent(link, "5f3ab", secret, agrees=True, text_digest=digest(MARKUP))
    stages.go_on(one, stages.step_of(one))
    return one, secret


def _corrections(study, admin):
    """Its last key is excluded, and the one before counts as added later."""
    *_, added, excluded = ([task.key.layer, task.key.index] for task in studies.key_tasks(study))
    addition = history.record(study, admin, "keys_added", MARKUP, keys=[added])
    return exclusions.exclude_key(study, excluded, MARKUP, admin), addition


def _model_job(study, task):
    """It has answered one key, and failed."""
    job = jobs.start(study, Order("http://127.0.0.1/v1", MARKUP), here=True)
    job.exchanges.create(key=task.key, attempt=1, prompt=MARKUP, reply=MARKUP, error=MARKUP)
    studies.submit(task, job.member.user, studies.pattern(ranks=(4, 5, 6), description=MARKUP))
    jobs.end(jobs.jobs_of(study), "failed", MARKUP)
    return job


def _labelled_study(run, people, other):
    """Its first key is disputed and adjudicated, and its second awaits verification."""
    study = studies.study(
        run, [people["annotator"]], name=MARKUP, open_to_all=False, verification=True
    )
    guidelines.save_guideline(study, f"# {MARKUP}\n\n{MARKUP}")
    first, second, third, *_ = studies.key_tasks(study)
    for task, user, kind in (
        (first, people["annotator"], "shallow"),
        (first, other, "semantic"),
        (second, other, "semantic"),
        (second, factories.user("second"), "semantic"),
    ):
        studies.submit(task, user, studies.pattern(kind, description=MARKUP), note=MARKUP)
    studies.adjudicate(
        first, people["researcher"], studies.pattern(description=MARKUP), note=MARKUP
    )
    studies.skip(third, people["annotator"], MARKUP)
    return study, first
