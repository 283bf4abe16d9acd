import pytest
from playwright.sync_api import expect

from tests.support import factories, studies
from tests.support.raters import Rater
from tests.support.screen import Screen

# As long as Playwright waits for anything else, so that a busy machine fails no test.
expect.set_options(timeout=30_000)


@pytest.fixture
def rater(db, api):
    """`rater(study, "annotator1")` labels through the API as that user, made if need be."""

    def make(study, name="annotator1", **fields):
        from annotate.accounts.models import User
        from annotate.studies.members import add_members

        user = User.objects.filter(username=name).first() or factories.user(name, **fields)
        add_members(study, [user])
        return Rater(api(user), study, user)

    return make


@pytest.fixture
def study(db):
    """Three keys, each for two people."""
    return studies.study(factories.run(layers=3, keys=1))


@pytest.fixture
def last_slot(db):
    """One key, for one person."""
    return studies.study(factories.run(layers=1, keys=1), annotators_per_key=1)


@pytest.fixture
def screen_for(live_server, new_page, pages, annotator):
    """`screen_for(study)` opens the labelling screen in a browser, as `annotator`."""

    def open_screen(study, path="", url=live_server.url, **options):
        page = new_page(url, **options)
        session = pages(annotator).cookies["sessionid"].value
        page.context.add_cookies([{"name": "sessionid", "value": session, "url": url}])
        return Screen(page).open(study.pk, path)

    return open_screen


@pytest.fixture
def screen(screen_for, study):
    return screen_for(study)
