"""Seeded random histories of a study, lived through the API, with a log of what happened."""

import random
from collections import Counter
from dataclasses import dataclass, field
from types import SimpleNamespace as Entry

from annotate.runs.models import Run, Trigger
from annotate.studies import blinding, exclusions, setup
from annotate.studies.guidelines import save_guideline
from annotate.studies.models import Assignment, Study
from annotate.studies.scheme_changes import change_scheme
from tests.annotate.questions.conftest import QUESTIONS
from tests.support import studies
from tests.support.raters import Rater, pattern


@dataclass
class Log:
    """Written from what each step asked for or was sent, and never from what the study stored."""

    header: dict
    study: Study = None
    rough_from: int = 1000
    """Keys from this index on were not rescored."""
    picked: dict = field(default_factory=dict)
    """Each key's task → whether it was named; None where that was forgotten."""
    answers: list = field(default_factory=list)
    skipped: set = field(default_factory=set)
    adjudicated: set = field(default_factory=set)
    exclusions: list = field(default_factory=list)
    verifications: list = field(default_factory=list)
    wordings: list = field(default_factory=list)
    """Each text of the first question in turn, with how many answers came before it."""


def random_header(rng):
    def some(most):
        return rng.choice([0, 0, 1, rng.randint(2, most)])

    dtype, cut = rng.choice(["float32", "bfloat16"]), some(3000)
    dropped = ("skipped_files", "malformed_rows", "headings", "title_lines", "boilerplate_lines")
    header = {
        "dtype": dtype,
        "scored_in": rng.choice(["float32", dtype]),
        "sentences": rng.randint(3000, 9000),
        "prefixes": rng.randint(10_000, 90_000),
        "cut_sentences": cut,
        "cut_tokens": cut * 7,
        "tokenless_sentences": some(9),
        "sign": rng.choice(["positive", "negative"]),
        "seed": rng.randrange(100),
        "corpus": {"stopped_early": rng.random() < 0.3} | {name: some(50) for name in dropped},
        "corpus_options": {"split": rng.choice(["sentences", "lines"])},
        "options": {"keys": "0:100" if rng.random() < 0.15 else "", "keys_per_layer": "3"},
    }
    return header | rng.choice([{}, {"start_token": None}, {"start_token": "<|s|>"}])


class History:
    def __init__(self, rng, run, people, model, admins, api):
        self.rng, self.admins, self.api = rng, admins, api
        self.log = Log(random_header(rng))
        self.run = Run.objects.get(pk=run.pk)
        self.run.header, self.run.dtype = self.log.header, self.log.header["dtype"]
        self.run.save()
        # A run in low precision rescores all of its keys, some of them or none.
        if self.log.header["scored_in"] != "float32":
            self.log.rough_from = self.log.header["seed"] % 2 * 110
            self.run.keys.filter(index__gte=self.log.rough_from).update(scored_in="bfloat16")
        choice = self.choice_of_keys()
        # Its own draws, so that a history is the same with questions as without.
        self.asking = random.Random(self.log.header["seed"])
        if self.log.header["seed"] % 3:
            self.log.wordings.append((QUESTIONS[0]["text"], 0))
        self.study = self.log.study = studies.study(
            self.run,
            [*people, model],
            open_to_all=False,
            seed=rng.randrange(1000),
            annotators_per_key=rng.randint(1, 2),
            decoy_share=rng.choice([0, 0.3]),
            practice=rng.random() < 0.3,
            verification=rng.random() < 0.5,
            show_next_tokens=rng.random() < 0.3,
            show_coefficients=rng.random() < 0.3,
            questions=QUESTIONS if self.log.wordings else [],
            **choice,
        )
        # One is enough, and each costs every rater a turn.
        self.study.practice_keys.exclude(pk=self.study.practice_keys.first().pk).update(
            active=False
        )
        self.note_keys(choice)
        self.raters = [Rater(api(user), self.study, user) for user in (*people, model)]
        self.version, self.unblinded, self.sent, self.in_hand = 1, set(), {}, {}

    def live(self, steps):
        odds = {
            self.label: 30,
            self.look: 5,
            self.revise: 3,
            self.skip: 2,
            self.verify: 4,
            self.change_a_setting: 5,
            self.edit_the_guideline: 1.5,
            self.add_keys: 1.5,
            self.unblind: 0.7,
            self.adjudicate: 1.5,
            self.exclude: 2,
            self.undo: 1,
            self.forget: 0.5,
        }
        for step in self.rng.choices(list(odds), list(odds.values()), k=steps):
            step(self.rng.choice(self.raters))
        # What is set after the last answer must leave no trace.
        flipped = ("show_next_tokens", "show_coefficients", "practice", "verification")
        self.study.refresh_from_db()
        setup.change_settings(self.study, **{n: not getattr(self.study, n) for n in flipped})
        save_guideline(self.study, "Written when all was done")
        return self.log

    def choice_of_keys(self):
        free = self.run.keys.filter(decoy="", size=25)
        if self.log.study:
            free = free.exclude(tasks__study=self.study)
        names = sorted(free.values_list("layer", "index"))
        live = sorted({key.layer for key in free if not key.flags})
        if not live:
            return None
        if self.rng.random() < 0.35:
            return {"keys": self.rng.sample(names, min(len(names), self.rng.randint(1, 3)))}
        layers = self.rng.sample(live, self.rng.randint(1, len(live)))
        return {"keys_per_layer": self.rng.randint(1, 3), "layers": layers}

    def note_keys(self, choice):
        for task in studies.key_tasks(self.study):
            self.log.picked.setdefault(task.pk, "keys" in choice)

    def receive(self, rater, sheet):
        """A sheet reaches a rater's screen, where what it holds cannot be unseen."""
        seen = self.sent.setdefault(sheet["id"], {"next_token": False, "pieces": False})
        for name in seen:
            if any(row[name] is not None for row in sheet["rows"]):
                seen[name] = True
        self.in_hand[rater] = sheet

    def look(self, rater):
        if sheet := rater.claim():
            self.receive(rater, sheet)

    def label(self, rater):
        """The key in hand may have been opened before a setting changed."""
        if rater not in self.in_hand:
            self.look(rater)
        if sheet := self.in_hand.pop(rater, None):
            self.submit(rater, sheet)

    def revise(self, rater):
        own = [a for a in self.log.answers if a.user == rater.user and a.task.key_id]
        if own and rater not in self.in_hand:
            self.receive(rater, rater.read({"id": self.rng.choice(own).sheet}))
            self.label(rater)

    def submit(self, rater, sheet):
        rng = self.rng
        patterns = [
            pattern(rng.sample(range(len(sheet["rows"])), 5), kind=kind, basis=basis)
            for kind, basis in rng.sample(
                [("shallow", ""), ("semantic", ""), ("", "topic")], rng.randint(0, 2)
            )
        ]
        aids, version = rng.choice([[], [], ["search"]]), sheet["study"]["guideline_version"]
        responses = self.responses()
        reply = rater.submit(
            sheet, *patterns, responses=responses, aids=aids, guideline_version=version
        )
        assert reply.status_code == 200, reply.content
        self.log.answers.append(
            Entry(
                user=rater.user,
                sheet=sheet["id"],
                task=_task(sheet),
                late=rater.user in self.unblinded,
                shown=dict(self.sent[sheet["id"]]),
                version=version,
                aided=bool(aids),
                has_basis=any(each["basis"] for each in patterns),
                responses=responses,
            )
        )
        if self.log.wordings and self.asking.random() < 0.1:
            self.correct_the_wording()

    def responses(self):
        rng = self.asking
        given = {"clarity": rng.randint(1, 5), "sort": rng.choice(["word", "none"]), "why": "So"}
        asked = ["clarity", *rng.sample(["sort", "why"], rng.randint(0, 2))]
        return {name: given[name] for name in asked if self.log.wordings}

    def correct_the_wording(self):
        text = f"How clear, take {len(self.log.wordings)}?"
        change_scheme(self.study, {"questions": [QUESTIONS[0] | {"text": text}, *QUESTIONS[1:]]})
        self.log.wordings.append((text, len(self.log.answers)))

    def skip(self, rater):
        self.look(rater)
        if (sheet := self.in_hand.pop(rater, None)) and not sheet["practice"]:
            assert rater.skip(sheet).status_code == 200
            if not rater.user.is_model:
                self.log.skipped.add(_task(sheet).pk)

    def verify(self, rater):
        self.study.refresh_from_db()
        if self.study.verification and (sorting := rater.ask("verify")["verification"]):
            address = f"/api/v1/labelling/verifications/{sorting['id']}/submit/"
            reply = rater.client.post(address, {"rows": [0, 1, 2]})
            assert reply.status_code < 300, reply.content
            made = self.study.members.get(user=rater.user).verifications.latest("id").annotation
            # Annotations and the log are both in the order of submission.
            place = type(made).objects.filter(assignment__task__study=self.study, id__lt=made.pk)
            entry = Entry(user=rater.user, answer=self.log.answers[place.count()])
            texts = [row["text"] for row in sorting["rows"]]
            entry.shown = Counter(
                "own" if one.key == made.assignment.task.key else one.key.decoy or "other"
                for one in Trigger.objects.filter(key__run=self.run, prefix__in=texts)
            )
            if rater.user not in self.unblinded:
                self.log.verifications.append(entry)

    def change_a_setting(self, _):
        name = self.rng.choice(["show_next_tokens", "show_coefficients", "practice"])
        self.study.refresh_from_db()
        setup.change_settings(self.study, **{name: not getattr(self.study, name)})

    def edit_the_guideline(self, _):
        self.version += 1
        save_guideline(self.study, f"Version {self.version}")

    def add_keys(self, _):
        if choice := self.choice_of_keys():
            setup.add_keys(self.study, **choice)
            self.note_keys(choice)

    def unblind(self, rater):
        if not rater.user.is_model:
            blinding.unblind(rater.user, [self.study])
            self.unblinded.add(rater.user)

    def adjudicate(self, _):
        if answered := [a.task for a in self.log.answers if a.task.pk in self.log.picked]:
            task = self.rng.choice(answered)
            studies.adjudicate(task, self.admins[True], studies.pattern())
            self.log.adjudicated.add(task.pk)

    def admin(self):
        """One who has seen results, or one who has not."""
        if seen := self.rng.random() < 0.5:
            blinding.unblind(self.admins[True], [self.study])
        return self.admins[seen], seen

    def exclude(self, rater):
        task = self.rng.choice(studies.key_tasks(self.study))
        target = self.rng.choice([rater.user, task.pk])
        if any(one.target == target and one.undone is None for one in self.log.exclusions):
            return
        (by, seen), reason = self.admin(), self.rng.choice(["Careless", "Not English"])
        if target == task.pk:
            made = exclusions.exclude_key(self.study, (task.key.layer, task.key.index), reason, by)
        else:
            made = exclusions.exclude_rater(self.study, target, reason, by)
        self.log.exclusions.append(
            Entry(target=target, seen=seen, reason=reason, undone=None, made=made)
        )
        self.in_hand.clear()

    def undo(self, _):
        if standing := [one for one in self.log.exclusions if one.undone is None]:
            one = self.rng.choice(standing)
            by, one.undone = self.admin()
            exclusions.undo_exclusion(one.made, by)

    def forget(self, _):
        """All so far was done on release 1."""
        unknown = {"shown_next_tokens": None, "shown_coefficients": None}
        for assignment in Assignment.objects.filter(task__study=self.study):
            assignment.annotations.update(**unknown)
        Assignment.objects.filter(task__study=self.study).update(**unknown)
        self.study.tasks.update(hand_picked=None)
        self.log.picked = dict.fromkeys(self.log.picked)
        for seen in (*self.sent.values(), *(answer.shown for answer in self.log.answers)):
            seen.update(dict.fromkeys(seen))


def _task(sheet):
    return Assignment.objects.select_related("task__key").get(public_id=sheet["id"]).task
