import pytest
from django.core.cache import cache

from annotate.crowd.links import make_link
from tests.support import factories, studies


@pytest.fixture(autouse=True)
def no_earlier_arrivals():
    cache.clear()


@pytest.fixture
def link_to(admin):
    """`link_to(keys=3, study={…})` is a link to a new study of four keys, each for two people."""

    def make(study=None, **settings):
        if not hasattr(study, "pk"):
            study = studies.study(factories.run(layers=2, keys=2), **(study or {}))
        defaults = {"places": 5, "keys": 2, "consent": "# May we?"}
        return make_link(study, admin, **defaults | settings)

    return make
