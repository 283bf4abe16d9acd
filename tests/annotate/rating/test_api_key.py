"""Where the API key goes, and where it does not."""

import json
import logging

import pytest
from click.testing import CliRunner
from django.core import serializers

from annotate.cli.main import main
from annotate.rating import jobs, running
from annotate.rating.models import Exchange, ModelAnswer, RatingJob
from annotate.rating.options import Order
from annotate.studies.models import Pattern
from mining.errors import UserError
from tests.support.stand_in import Raw

KEY = "made-up-key-0123456789"


def keys_sent(endpoint):
    return {asked.headers.get("authorization") for asked in endpoint.asked}


def command(study, endpoint, *more):
    flags = ["--endpoint", endpoint.url, "--model", "tiny", *more]
    return CliRunner().invoke(main, ["rate", str(study.pk), *flags], catch_exceptions=False)


@pytest.mark.parametrize(
    ("set_for", "by_worker", "by_command"),
    [("", False, True), ("{url}/", True, True), ("{url}/other/v1", False, False)],
)
def test_it_goes_only_to_the_endpoint_that_it_was_set_for(
    small, admin, endpoint, monkeypatch, set_for, by_worker, by_command
):
    monkeypatch.setenv("KEYLORE_RATER_KEY", KEY)
    monkeypatch.setenv("KEYLORE_RATER_ENDPOINT", set_for.format(url=endpoint.url))
    jobs.start(small, Order(endpoint.url, "tiny", "queued"), admin)
    assert running.run_next() and not running.run_next()
    assert keys_sent(endpoint) == {f"Bearer {KEY}" if by_worker else None}
    endpoint.asked.clear()
    assert command(small, endpoint).exit_code == 0
    assert keys_sent(endpoint) == {f"Bearer {KEY}" if by_command else None}


def test_nothing_comes_from_another_programs_variables(small, endpoint, rate, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "stray")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Secret: stray\nAuthorization: stray")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{endpoint.url}/stray")
    # As a proxy, the stand-in would be sent the whole address in place of a path.
    monkeypatch.setenv("http_proxy", endpoint.url.removesuffix("/v1"))
    monkeypatch.setenv("no_proxy", "")
    assert rate(small).answered == 3
    assert {asked.path for asked in endpoint.asked} == {"/v1/chat/completions"}
    assert "stray" not in repr(endpoint.asked) and keys_sent(endpoint) == {None}


def test_a_redirect_is_not_followed(small, endpoint, rate):
    endpoint.answer = lambda asked: Raw(307, headers={"Location": "/elsewhere"})
    job = rate(small, KEY, concurrency=1)
    assert [asked.path for asked in endpoint.asked] == ["/v1/chat/completions"]
    assert job.state == "failed" and "Redirects are not followed" in job.error


def test_an_endpoint_that_repeats_it_gets_it_stored_nowhere(small, endpoint, monkeypatch, caplog):
    pattern = {"description": KEY, "basis": "topic", "rows": [0, 1, 2]}
    replies = [
        json.dumps({"patterns": [pattern]}),
        Raw(400, json.dumps({"error": {"message": f"Bad request from {KEY}"}})),
        Raw(401, json.dumps({"error": {"message": f"Wrong key: {KEY[:12]}***"}})),
    ]
    endpoint.answer = lambda asked: replies.pop(0)
    monkeypatch.setenv("KEYLORE_RATER_KEY", KEY)
    caplog.set_level(logging.DEBUG)
    done = command(small, endpoint, "--concurrency", "1")
    assert done.exit_code == 1 and "refused the key" in done.stderr
    rows = [row for t in (RatingJob, ModelAnswer, Exchange, Pattern) for row in t.objects.all()]
    stored = serializers.serialize("json", rows)
    assert "Bad request from [key]" in stored
    assert KEY[:12] not in stored + done.output + caplog.text


@pytest.mark.parametrize(
    ("key", "status", "quoted"),
    [
        ("sk-1234", 400, "sk-1234"),
        (KEY, 429, f"{KEY[:3]}…{KEY[-8:]}"),
        ("made/up/key/0123456789", 200, r"made\/up\/key\/0123456789"),
    ],
)
def test_nor_if_an_error_quotes_it_short_masked_or_escaped(
    small, endpoint, rate, key, status, quoted
):
    endpoint.answer = lambda asked: Raw(status, f'{{"error": "No quota for {quoted} today"}}')
    job = rate(small, key, trial=1, attempts=1)
    [kept] = job.exchanges.all()
    assert "No quota for [key] today" in kept.error + kept.reply
    assert job.answers.get().error == kept.error


def test_a_key_that_no_header_takes_is_refused_unquoted(small, endpoint, monkeypatch):
    monkeypatch.setenv("KEYLORE_RATER_KEY", f"{KEY}\nmore")
    done = command(small, endpoint)
    assert done.exit_code == 1 and "KEYLORE_RATER_KEY must be" in done.stderr
    assert KEY not in done.output and not endpoint.asked


@pytest.mark.parametrize(
    "address",
    [
        *(f"http://me:{KEY}@127.0.0.1/v1", f"http://127.0.0.1/v1?key={KEY}", KEY, ""),
        *("ftp://127.0.0.1/v1", "http://127.0.0.1:x/v1", "http://[::1/v1", "http:///v1"),
        *("http://127.0.0.1/v 1", "http://127.0.0.1/v1/chat/completions"),
    ],
)
def test_a_bad_address_is_refused_unquoted(address):
    with pytest.raises(UserError, match="endpoint") as refusal:
        Order(address, "tiny")
    assert KEY not in str(refusal.value)


def test_the_command_estimates_rates_and_repeats_nothing(small, endpoint):
    counted = command(small, endpoint, "--estimate")
    assert "Requests: 3." in counted.stdout and "Text from the corpus goes to" in counted.stdout
    assert not endpoint.asked and not small.members.exists()
    done = command(small, endpoint)
    assert "Requests: 3." in done.stderr and "3 answered, 0 failed" in done.stdout
    assert command(small, endpoint).exit_code == 0 and len(endpoint.asked) == 3
