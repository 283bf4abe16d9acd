import pytest

from tests.support import factories, studies


@pytest.fixture
def people(db):
    return [factories.user(f"person{number}") for number in range(4)]


@pytest.fixture
def study(people):
    """3 layers of 2 keys, from a run of 4 a layer."""
    return studies.study(factories.run(), people, keys_per_layer=2)


@pytest.fixture
def ask(api, admin, study):
    """`ask(method, route, body)` is the admin's request under the study, which must succeed."""

    def ask(method, route, body=None, status=None, user=admin):
        response = getattr(api(user), method)(f"/api/v1/studies/{study.pk}/{route}", body)
        assert response.status_code in ([status] if status else [200, 201, 204]), response.content
        return response.json() if response.content else None

    return ask
