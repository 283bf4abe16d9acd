"""Who may do what, on every route."""

import pytest
from django.db import connection, transaction
from django.test import Client
from django.test.utils import CaptureQueriesContext

from tests.annotate.site.world import ROLES, make_world
from tests.support.routes import methods, routes

ANYONE = set(ROLES)
PARTICIPANTS = {"participant"}
SIGNED_IN = ANYONE - {"anonymous"} - PARTICIPANTS
"""With an account of their own."""
RATERS = {"annotator"}
"""Those who rate in the study. A rater's own work is closed even to an admin."""
RESEARCHERS = {"researcher", "admin"}
ADMINS = {"admin"}

# Each entry: who may, by which methods, on which routes.
TABLE = [
    (ANYONE, "GET", "runs:healthz api-schema api-docs"),
    (ANYONE, "GET POST", "accounts:sign-in accounts:join"),
    (ANYONE, "GET POST", "crowd:arrive crowd:return"),
    (PARTICIPANTS, "GET POST", "crowd:way"),
    (SIGNED_IN | PARTICIPANTS, "GET", "home labelling:home"),
    (SIGNED_IN | PARTICIPANTS, "GET", "api:labelling:study-list api:labelling:assignment-list"),
    (SIGNED_IN | PARTICIPANTS, "POST", "accounts:sign-out"),
    (SIGNED_IN, "GET", "api:accounts:person-me"),
    (SIGNED_IN, "GET POST", "accounts:account api:accounts:token-list"),
    (SIGNED_IN, "POST", "accounts:new-token accounts:revoke-token"),
    (SIGNED_IN, "DELETE", "api:accounts:token-detail"),
    (
        RATERS | PARTICIPANTS,
        "GET",
        """labelling:screen labelling:assignment labelling:done
        labelling:guideline labelling:history api:labelling:study-detail
        api:labelling:study-guideline api:labelling:study-progress
        api:labelling:assignment-detail""",
    ),
    (
        RATERS | PARTICIPANTS,
        "POST",
        "api:labelling:study-claim api:labelling:assignment-skip api:labelling:assignment-submit",
    ),
    (RATERS | PARTICIPANTS, "PUT", "api:labelling:assignment-draft"),
    (RATERS, "GET", "labelling:verify api:labelling:verification-detail"),
    (RATERS, "POST", "api:labelling:study-verify api:labelling:verification-submit"),
    (
        ADMINS,
        "GET",
        "crowd:crowd crowd:payments api:crowd:participant-list api:crowd:participant-payments",
    ),
    (ADMINS, "GET POST", "crowd:new-link crowd:edit-link crowd:erase api:crowd:link-list"),
    (
        ADMINS,
        "POST",
        "crowd:withdraw-link crowd:new-return-address api:crowd:participant-return-address",
    ),
    (ADMINS, "GET PATCH DELETE", "api:crowd:link-detail"),
    (ADMINS, "DELETE", "api:crowd:participant-detail"),
    (
        RESEARCHERS,
        "GET",
        """runs:list runs:detail runs:job runs:corpora runs:corpus api:runs:corpus-list
        api:runs:corpus-detail api:runs:job-list api:runs:job-detail api:runs:run-list
        api:runs:run-detail api:runs:probe
        studies:list studies:detail studies:settings studies:raters studies:guideline
        studies:practice studies:disputes studies:next-dispute studies:adjudicate
        api:studies:study-list api:studies:study-detail api:studies:study-progress
        api:studies:member-list api:studies:guideline-list api:studies:practice-key-list
        api:studies:task-list api:studies:task-disputes api:studies:task-comparison
        reports:compare reports:results reports:agreement reports:sensitivity reports:keys
        reports:paper api:reports:compare-results api:reports:compare-figure api:reports:results
        api:reports:agreement api:reports:sensitivity api:reports:keys api:reports:paper
        reports:sources api:reports:sources reports:experts api:reports:experts
        api:reports:figure exports:study exports:download api:exports:study
        analyses:list analyses:detail analyses:result analyses:head analyses:sentence
        analyses:fact analyses:traced analyses:profile api:analyses:analysis-list
        api:analyses:analysis-kinds api:analyses:analysis-detail api:analyses:analysis-figure
        api:analyses:analysis-report api:analyses:analysis-result api:analyses:head
        api:analyses:fact api:analyses:profile
        explorer:keys explorer:key explorer:prompt api:explorer:keys api:explorer:key
        explorer:compare api:explorer:compare api:explorer:compare-keys
        api:explorer:descriptions""",
    ),
    (
        RESEARCHERS,
        "GET",
        """studies:exclusions studies:history api:studies:exclusion-list
        api:studies:exclusion-detail api:studies:history-list""",
    ),
    (ADMINS, "GET", "reports:carelessness api:reports:carelessness api:studies:carelessness-list"),
    (
        RESEARCHERS,
        "GET",
        """rating:model-rater rating:replies api:rating:model-job-list api:rating:model-job-detail
        reports:model api:reports:model""",
    ),
    (
        ADMINS,
        "POST",
        """rating:model-rater rating:cancel api:rating:model-job-list api:rating:model-job-estimate
        api:rating:model-job-cancel""",
    ),
    (RESEARCHERS, "GET", "planning:plan api:planning:plan api:planning:study"),
    (ADMINS, "GET", "planning:draft"),
    (
        RESEARCHERS,
        "GET",
        "studies:design studies:design-file api:studies:study-design api:studies:study-scheme",
    ),
    (RESEARCHERS, "GET", "reports:questions api:reports:questions"),
    (RESEARCHERS, "POST", "api:labelling:preview"),
    (ADMINS, "PATCH", "api:studies:study-scheme"),
    (ADMINS, "GET POST", "studies:take-back"),
    (
        ADMINS,
        "POST",
        """studies:exclusions studies:undo-exclusion studies:archive api:studies:exclusion-list
        api:studies:history-take-back""",
    ),
    (ADMINS, "DELETE", "api:studies:exclusion-detail"),
    (ADMINS, "POST", "runs:rename-job runs:rename-corpus accounts:change-invitation"),
    (ADMINS, "POST", "runs:local-model"),
    (RESEARCHERS, "GET", "exports:run api:exports:run"),
    (ADMINS, "PATCH", "api:runs:job-detail api:runs:run-detail api:accounts:invitation-detail"),
    (RESEARCHERS, "GET POST", "studies:unblind analyses:trace"),
    (RESEARCHERS, "POST", "studies:look"),
    (RESEARCHERS, "POST", "api:runs:ask api:studies:study-unblind api:studies:task-adjudication"),
    (ADMINS, "GET", "runs:queue api:runs:workers studies:new-practice-key"),
    (
        ADMINS,
        "GET POST",
        """accounts:people api:accounts:person-list api:accounts:invitation-list runs:new
        runs:queue-job runs:new-corpus studies:new studies:edit-guideline exports:import""",
    ),
    (
        ADMINS,
        "POST",
        """accounts:change accounts:reset accounts:withdraw accounts:add-model-rater
        api:accounts:person-password-reset runs:job-action runs:corpus runs:archive-corpus
        api:runs:corpus-list api:runs:job-list api:runs:run-list api:runs:job-archive
        api:runs:job-cancel api:runs:job-put-first api:runs:job-restore api:runs:job-resume
        api:runs:job-retry studies:settings studies:state studies:raters studies:remove-rater
        studies:retire-practice-key api:studies:study-list api:studies:study-keys
        api:studies:member-list api:studies:guideline-list api:studies:practice-key-list
        api:exports:import analyses:profile-queue api:analyses:profile-queue""",
    ),
    (ADMINS, "GET PATCH", "api:accounts:person-detail"),
    (ADMINS, "PATCH", "api:runs:corpus-detail api:studies:study-detail"),
    (
        ADMINS,
        "DELETE",
        """api:accounts:invitation-detail api:studies:member-detail
        api:studies:practice-key-detail""",
    ),
]
MAY = {
    (name, method): who
    for who, verbs, names in TABLE
    for name in names.split()
    for method in verbs.split()
}


def test_the_table_has_every_route_and_no_other():
    assert {name for name, _ in MAY} == {route.name for route in routes()}


@pytest.mark.parametrize("role", ROLES)
def test_each_role_may_do_what_the_table_says_and_no_more(db, results, pages, role):
    world = make_world(results, role)
    client = Client() if role == "anonymous" else pages(world.people[role])
    wrong = []
    for route in routes():
        for method in methods(route):
            status, refused, writes = _attempt(client, method, world.address(route))
            if role in MAY.get((route.name, method), ()):
                right = not refused and status < (400 if method == "GET" else 500)
            else:
                # A page that only reads may answer a POST as it answers a GET.
                reads = not route.name.startswith("api:") and role in MAY.get(
                    (route.name, "GET"), ()
                )
                right = not writes and (refused or (reads and (route.name, method) not in MAY))
            if not right:
                wrong.append((route.name, method, status, writes))
    assert wrong == []


def _attempt(client, method, address):
    """Make a request and undo it. Gives its status, whether it was refused, and what it wrote."""
    cookies = {name: morsel.value for name, morsel in client.cookies.items()}
    with transaction.atomic():
        with CaptureQueriesContext(connection) as queries:
            response = client.generic(method, address)
        statements = [query["sql"] for query in queries]
        transaction.set_rollback(True)
    client.cookies.clear()
    client.cookies.load(cookies)
    to_sign_in = response.get("Location", "").startswith("/sign-in/?next=")
    refused = to_sign_in or response.status_code in (401, 403, 404, 405)
    writes = [sql[:60] for sql in statements if sql.startswith(("INSERT", "UPDATE", "DELETE"))]
    return response.status_code, refused, writes
