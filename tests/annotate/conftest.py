import os

import pytest
from django.core.cache import caches
from django.test import Client
from rest_framework.test import APIClient

from tests.support import factories
from tests.support.browser import browsers, engine, new_page  # noqa: F401
from tests.support.unblinding import agree, is_asked

# Playwright's event loop makes Django believe that tests are asynchronous.
os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "1"


@pytest.fixture(autouse=True)
def file_store(settings, tmp_path):
    settings.MEDIA_ROOT = settings.KEYLORE_FILES = tmp_path / "files"


@pytest.fixture(autouse=True)
def no_kept_reports():
    """Ids come round again, so a study would meet what was kept for another test's."""
    caches["reports"].clear()


@pytest.fixture
def admin(db):
    return factories.user("admin1", "admin")


@pytest.fixture
def researcher(db):
    return factories.user("researcher1", "researcher")


@pytest.fixture
def annotator(db):
    return factories.user("annotator1")


class Onlooker(Client):
    def get(self, *args, **kwargs):
        response = super().get(*args, **kwargs)
        if not is_asked(response):
            return response
        asked = response.context
        at_stake = asked["rates"] | (asked["may_join"] if asked["user"].is_admin else set())
        if at_stake & {study.pk for study in asked["studies"]}:
            return response
        agree(self, response)
        return super().get(*args, **kwargs)


def _signed_in(client_class):
    def client_for(user):
        client = client_class()
        client.force_login(user, backend="django.contrib.auth.backends.ModelBackend")
        return client

    return client_for


@pytest.fixture
def pages():
    """`pages(user)` is a client for pages, signed in as that user.

    Asked whether to stay blind, it goes on unless the user rates, or is an admin who could.
    """
    return _signed_in(Onlooker)


@pytest.fixture
def bare_pages():
    """The same, but it answers no question."""
    return _signed_in(Client)


@pytest.fixture
def api():
    """`api(user)` is a client for the API, signed in as that user. It sends JSON."""
    return _signed_in(type("JsonClient", (APIClient,), {"default_format": "json"}))
