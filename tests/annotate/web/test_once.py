"""One action makes one thing."""

import pytest

from annotate.accounts.models import Link
from annotate.studies.practice_keys import add_practice_key
from tests.support import studies


@pytest.mark.browser
def test_a_form_is_posted_once(transactional_db, live_server, new_page, admin):
    page = new_page(live_server.url, "admin1")
    page.goto("/people/")
    page.evaluate("""() => {
        window.posts = 0;
        addEventListener("submit", (event) => {
            posts += !event.defaultPrevented;
            event.preventDefault();
        });
    }""")
    # The listener above stands for a slow server: the page stays while the form is sent again.
    page.get_by_role("button", name="Make a link").dblclick()
    page.get_by_label("Who it is for").press("Enter")
    assert page.evaluate("posts") == 1

    page.reload()
    page.get_by_role("button", name="Make a link").click()
    page.get_by_role("button", name="Copy").wait_for()
    page.reload()
    assert Link.objects.count() == 1

    page.goto(f"/studies/{studies.study().pk}/practice/new/")
    page.get_by_text("No pattern so far").wait_for()
    page.get_by_role("button", name="Add a pattern").dblclick()
    assert page.locator("#patterns .edited").count() == 1


def test_a_practice_key_that_is_sent_again_is_added_once(db):
    study = studies.study()
    made = {add_practice_key(study, ["a", "b", "c"], [studies.pattern()]) for _ in range(2)}
    assert len(made) == 1
