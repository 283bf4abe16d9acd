import pytest

from tests.support import factories, studies
from tests.support.raters import Rater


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
