"""Ordinary clicks, by an admin who labels."""

from playwright.sync_api import expect

from annotate.studies.blinding import is_unblinded
from tests.annotate.labelling.test_decoys import mixed_study
from tests.support import factories, studies
from tests.support.browser import serious_findings


def test_each_way_to_the_keys_asks_first_and_goes_on_when_told(admin, live_server, new_page):
    pilot = studies.study(factories.run(layers=1, keys=3), keys=[(0, 100)], state="closed")
    studies.submit(studies.key_tasks(pilot)[0], factories.user("earlier"), studies.pattern())
    rated = studies.study(factories.run(layers=1, keys=2), [admin], name="The main study")
    page = new_page(live_server.url, admin.username)
    for start, link in (
        (f"/studies/{pilot.pk}/", "Report"),
        (f"/studies/{pilot.pk}/", "Export"),
        (f"/runs/{pilot.run_id}/", "Explore the keys"),
    ):
        page.goto(start)
        page.get_by_role("link", name=link, exact=True).click()
        expect(page.get_by_role("main")).to_contain_text("The main study: you are a rater")
    assert serious_findings(page) == []
    page.get_by_role("link", name="Stay blind").click()
    expect(page.get_by_text("You are a blind rater here")).to_be_visible()
    assert not admin.unblindings.exists()

    page.go_back()
    page.get_by_role("button", name="Unblind me").click()
    expect(page.get_by_text("A test pattern")).to_be_visible()
    assert is_unblinded(admin, rated)


def test_no_task_marks_the_end_of_a_sentence(transactional_db, screen_for):
    study = mixed_study(each=1)
    study.run.keys.get(decoy="random_prefixes").triggers.update(next_token=None)
    study.run.keys.get(decoy="random_direction").triggers.update(next_token=None)
    studies.key_tasks(study)[0].key.triggers.update(next_token=" again")
    screen = screen_for(study)
    for _ in range(study.tasks.filter(practice=None).count()):
        expect(screen.page.locator(".prefix .next")).to_have_count(25)
        expect(screen.page.get_by_text("(end)")).to_have_count(0)
        screen.skip()
