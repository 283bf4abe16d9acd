"""Requests drawn from the OpenAPI schema, valid and not, never end in a server error."""

import pytest
import schemathesis
from django.core import signals
from django.db import close_old_connections, transaction
from huggingface_hub import constants
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from hypothesis.errors import Unsatisfiable

from annotate.accounts.tokens import issue_token
from annotate.runs.api import probes
from annotate.wsgi import application
from tests.annotate.site.test_permissions import MAY
from tests.annotate.site.world import make_world
from tests.support.network import reaching_only
from tests.support.routes import routes

QUICK = settings(
    max_examples=4,
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)


@pytest.fixture
def sealed(monkeypatch):
    """Made-up model names stay off the Hub, and requests stay in the test's transaction."""
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(probes, "_WAIT_SECONDS", 0)
    both = (signals.request_started, signals.request_finished)
    for signal in both:
        signal.disconnect(close_old_connections)
    with reaching_only():
        yield
    for signal in both:
        signal.connect(close_old_connections)


def test_no_request_gives_a_server_error(db, results, sealed):
    world = make_world(results)
    schema = schemathesis.openapi.from_wsgi("/api/schema/", application)
    tokens = {role: issue_token(world.people[role], "Test")[1] for role in ("admin", "annotator")}
    by_address = {route.address: route for route in routes()}
    errors, accepted, operations = {}, set(), [found.ok() for found in schema.get_all_operations()]

    def send(case, token):
        with transaction.atomic():
            response = case.call(headers={"Authorization": f"Bearer {token}"})
            transaction.set_rollback(True)
        if response.status_code >= 500:
            errors[case.operation.label] = (case.path_parameters, case.query, case.body)
        if response.status_code < 300:
            accepted.add(case.operation.label)

    for operation in operations:
        parts = operation.path.split("/")
        route = by_address["/".join("*" if "{" in part else part for part in parts)]
        real = zip(parts, world.address(route).split("/"), strict=True)
        # With made-up ids nearly every request would stop at a 404.
        ids = {part.strip("{}"): value for part, value in real if "{" in part}
        role = "admin" if "admin" in MAY[route.name, operation.method.upper()] else "annotator"
        for mode in schemathesis.GenerationMode:
            _try(operation.as_strategy(generation_mode=mode), ids, send, tokens[role])
    assert errors == {}
    assert len(accepted) > 0.7 * len(operations)


def _try(cases, ids, send, token):
    @QUICK
    @given(case=cases, made_up=st.sampled_from([False, False, False, True]))
    def run(case, made_up):
        if not made_up:
            case.path_parameters = ids
        send(case, token)

    try:
        run()
    except (Unsatisfiable, schemathesis.core.control.SkipTest):
        return  # An operation that takes nothing cannot be called wrongly.
