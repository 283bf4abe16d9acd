import json

import pytest

from tests.support import factories, studies


@pytest.fixture
def people(db):
    return [factories.user(f"person{number}") for number in range(4)]


@pytest.fixture
def study(people):
    """3 layers of 2 keys, and a decoy of each kind."""
    return studies.study(factories.run(keys=2), people, decoy_share=0.25)


@pytest.fixture
def report(api, researcher):
    """`report(study, part, **query)` reads the API, and insists on valid JSON."""
    client = api(researcher)

    def read(study, part="", **query):
        response = client.get(f"/api/v1/studies/{study.pk}/report/{part and part + '/'}", query)
        assert response.status_code == 200, response.content
        return json.loads(response.content, parse_constant=pytest.fail)

    return read


@pytest.fixture
def page(pages, researcher):
    """`page(study, part, **query)` is the response to a page of the report."""
    client = pages(researcher)

    def get(study, part="", status=200, **query):
        response = client.get(f"/studies/{study.pk}/report/{part and part + '/'}", query)
        assert response.status_code == status
        return response

    return get
