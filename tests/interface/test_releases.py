"""A program written against a release keeps working: nothing that a release offered is gone."""

import copy
import json
from pathlib import Path

import pytest

from tests.interface.describe import LISTS, api_facts, breaks, openapi_schema

HERE = Path(__file__).parent
RELEASES = ["release-1", "release-2"]


def frozen_schema(release):
    return json.loads((HERE / release / "openapi.json").read_text(encoding="utf-8"))


def frozen_list(release, title):
    return set((HERE / release / f"{title}.txt").read_text(encoding="utf-8").splitlines())


@pytest.mark.parametrize("release", RELEASES)
def test_the_api(release):
    assert breaks(api_facts(frozen_schema(release)), api_facts(openapi_schema())) == []


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("title", LISTS)
def test_commands_library_and_pages(release, title):
    assert breaks(frozen_list(release, title), LISTS[title]()) == []


def test_a_removed_field_and_a_newly_required_one_are_noticed():
    frozen = frozen_schema("release-1")
    changed = copy.deepcopy(frozen)
    del changed["components"]["schemas"]["Probe"]["properties"]["error"]
    changed["components"]["schemas"]["AskRequest"]["required"].append("arguments")
    found = breaks(api_facts(frozen), api_facts(changed))
    ask = "POST /api/v1/jobs/{job_id}/probes/"
    assert f"{ask} gives 200 application/json $.error" in found
    assert f"{ask} takes application/json $.arguments required" in found


def test_a_removed_flag_and_a_newly_required_one_are_noticed_and_a_new_command_is_not():
    frozen = frozen_list("release-1", "commands")
    added = {"keylore mine --seed required", "keylore new", "keylore new --out required"}
    assert breaks(frozen, frozen - {"keylore mine --top"} | added) == [
        "keylore mine --seed required",
        "keylore mine --top",
    ]
