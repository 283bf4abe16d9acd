"""Someone with a browser of their own, who follows a study's link."""

import re
from datetime import timedelta

from django.utils import timezone
from rest_framework.test import APIClient

from annotate.crowd.models import Participant
from annotate.reports import reading
from annotate.studies.models import Assignment
from tests.support.raters import Rater, pattern

WAY = "/take-part/"


def methods(study):
    return reading.read_paper(reading.reported_study(study.pk), {}).result.methods


def walk_away(minutes):
    then = timezone.now() - timedelta(minutes=minutes)
    Participant.objects.update(joined_at=then, active_at=then)
    Assignment.objects.exclude(reserved_until=None).update(
        reserved_until=then + timedelta(minutes=30)
    )


class _Client(APIClient):
    default_format = "json"


class Visitor(Rater):
    def __init__(self, link, given_id="", **extra):
        super().__init__(_Client(**extra), link.study, None)
        self.address = f"{WAY}{link.secret}/?PROLIFIC_PID={given_id}&STUDY_ID=s&SESSION_ID=t"

    def form_on(self, address):
        text = self.client.get(address).text
        return dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', text))

    def post(self, address, form):
        return self.client.post(address, form, format="multipart")

    def answer(self, answer="agree"):
        return self.post(self.address, self.form_on(self.address) | {"answer": answer})

    def join(self):
        """Up to their first task."""
        assert self.answer().url == WAY
        self.go_on()
        return self

    def go_on(self, *choices):
        chosen = {f"question-{number}": choice for number, choice in enumerate(choices)}
        return self.post(WAY, self.form_on(WAY) | chosen)

    def page(self, address=WAY):
        return self.client.get(address, follow=True).text

    @property
    def participant(self):
        return Participant.objects.get(member__user=self.client.session["_auth_user_id"])

    @property
    def return_address(self):
        return re.search(r'id="return-address" readonly value="([^"]+)"', self.page())[1]

    def check(self, *, attentive):
        """Answer an attention check from its words alone."""
        text = self.page()
        asked = re.search("choose “(.+?)”", text)[1]
        choices = re.findall(r'type="radio"[^>]* value="(\d)"[^>]*>\s*([^<]+)</label>', text)
        self.go_on(next(value for value, label in choices if (label == asked) == attentive))

    def practise(self, *, well):
        """Give the study's own answers, or else "no pattern" throughout."""
        while (sheet := self.claim()) and sheet["practice"]:
            row_of = {row["text"]: row["row"] for row in sheet["rows"]}
            key = next(k for k in self.study.practice_keys.all() if k.prefixes[0] in row_of)
            given = [
                pattern([row_of[key.prefixes[rank]] for rank in each["ranks"]], kind=each["kind"])
                for each in key.answer
            ]
            assert self.submit(sheet, *(given if well else ())).status_code == 200
