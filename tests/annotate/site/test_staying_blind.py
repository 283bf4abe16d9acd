"""On every route: a GET changes nobody's blinding, and shows the blind nothing."""

import pytest
from django.test import Client

from annotate.accounts import tokens
from annotate.runs.models import Key, Trigger
from annotate.studies.blinding import has_seen, is_unblinded
from annotate.studies.members import add_members
from annotate.studies.models import AdjudicatedPattern, Annotation, Look, Pattern, Study, Unblinding
from annotate.web.reveals import declaration, nothing
from tests.annotate.site.world import make_world
from tests.support.routes import methods, routes
from tests.support.unblinding import is_asked

SECRET = "Not for the blind"
BROWSER = {"User-Agent": "Mozilla/5.0"}


@pytest.fixture
def world(db, results):
    """Nobody has seen anything, and every answer and trigger is the secret."""
    world = make_world(results)
    for model in (Unblinding, Look):
        model.objects.all().delete()
    for model in (Pattern, AdjudicatedPattern):
        model.objects.update(description=SECRET)
    Annotation.objects.update(note=SECRET)
    Trigger.objects.filter(key__in=Key.objects.filter(decoy="")).update(sentence=SECRET)
    world.study = Study.objects.get(pk=world.parameters["study_id"])
    return world


def readable(api_only=False):
    found = [route for route in routes() if "GET" in methods(route)]
    return [route for route in found if route.name.startswith("api:") or not api_only]


def with_a_token(user):
    return Client(headers={"Authorization": f"Bearer {tokens.issue_token(user, 'script')[1]}"})


@pytest.mark.parametrize(("rates", "state"), [(True, "closed"), (False, "open")])
def test_a_person_is_asked_first_whether_or_not_they_rate(world, bare_pages, rates, state):
    user = world.people["admin"]
    add_members(world.study, [user] if rates else [])
    Study.objects.update(state=state)
    client, asked = bare_pages(user), set()
    for route in readable():
        response = client.get(world.address(route), headers=BROWSER)
        assert not response.streaming or declaration(route.view, "GET") is nothing, route.name
        body = response.getvalue().decode(errors="replace")
        assert SECRET not in body, route.name
        if is_asked(response) or "Unblind yourself first" in body:
            asked.add(route.name)
    assert not Unblinding.objects.exists() and not Look.objects.exists()
    # A profile hides its labels instead, and a plan its spread. Heads have nothing to do with keys.
    unasked = {r.name for r in readable() if declaration(r.view, "GET") is not nothing} - asked
    assert {name.removeprefix("api:") for name in unasked} == {
        *("analyses:profile", "analyses:head", "planning:plan", "planning:study")
    }


def test_a_script_of_a_blind_rater_is_refused_even_once_the_study_is_closed(world):
    user = world.people["admin"]
    add_members(world.study, [user])
    Study.objects.update(state="closed")
    script = with_a_token(user)
    for route in readable(api_only=True):
        response = script.get(world.address(route))
        assert SECRET not in response.getvalue().decode(errors="replace"), route.name
    assert not Unblinding.objects.exists() and not has_seen(user, world.study)


def test_any_other_script_reads_as_in_release_1_and_pays_only_on_joining(world, bare_pages):
    user = world.people["admin"]
    script = with_a_token(user)
    for route in readable(api_only=True):
        if declaration(route.view, "GET") is not nothing:
            assert script.get(world.address(route)).status_code == 200, route.name
    assert not Unblinding.objects.exists()
    Study.objects.update(open_to_all=True)
    assert "If you start, you are unblinded" in bare_pages(user).get("/label/").text

    claimed = script.post(f"/api/v1/labelling/studies/{world.study.pk}/claim/").json()
    assert claimed["assignment"]["study"]["unblinded"] and is_unblinded(user, world.study)
