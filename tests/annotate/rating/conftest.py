import pytest

from annotate.rating import jobs, running
from annotate.rating.options import Options, Order
from tests.support import factories, studies
from tests.support.network import reaching_only
from tests.support.stand_in import StandIn


@pytest.fixture
def endpoint(monkeypatch):
    """The only address that the test may reach. The client's pauses between tries are cut short."""
    import openai._base_client

    for name in ("KEYLORE_RATER_KEY", "KEYLORE_RATER_ENDPOINT"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(openai._base_client, "INITIAL_RETRY_DELAY", 0.001)
    with StandIn() as stand_in, reaching_only(stand_in.address):
        yield stand_in


@pytest.fixture
def small(db):
    """One layer of three keys."""
    return studies.study(factories.run(layers=1, keys=3))


@pytest.fixture
def rate(endpoint):
    def run(study, key="", name="", verify=False, **options):
        order = Order(endpoint.url, "tiny", name, verify, Options(**options))
        job = jobs.start(study, order, here=True)
        running.run(job, key)
        return job

    return run


def texts_of(key):
    return frozenset(key.triggers.filter(rank__lt=key.size).values_list("prefix", flat=True))
