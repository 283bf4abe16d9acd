"""What admins read of a crowd, what leaves the installation, and erasure."""

import csv
import io
import json
import re
import zipfile
from datetime import timedelta
from pathlib import Path

import pytest
from django.conf import settings
from django.db import connection
from django.db.models import F

from annotate.crowd import erasure, roster
from annotate.crowd.models import Identity, Participant, StudyLink
from annotate.exports.backup.making import make_backup
from annotate.exports.importing import import_file
from annotate.studies import exclusions, setup
from annotate.studies.blinding import unblind
from annotate.studies.models import Study
from annotate.studies.scheme_changes import change_scheme
from tests.annotate.crowd.visitors import Visitor, methods, walk_away
from tests.annotate.exports.conftest import exported, rows_of
from tests.annotate.questions.conftest import CLARITY, WHY
from tests.support import factories
from tests.support.raters import pattern

IDS = ["=pid-done", "pid-no", "pid-weak", "pid-absent", "pid-gone", "pid-erased", "pid-new"]


@pytest.fixture
def crowd(link_to, admin):
    """One person with each ending, and one still at work, in the order of `IDS`."""
    link = link_to(
        {"annotators_per_key": 3},
        places=3,
        **{"pass_mark": 1, "quiz": "Ready?\n* Yes\n- No", "checks": 1, "checks_to_fail": 1},
    )
    done, no, weak, absent, gone, erased, new = (Visitor(link, given) for given in IDS)

    def begin(one):
        one.join().go_on(0)
        one.go_on()
        one.submit(one.claim(), pattern(), active_seconds=45, claim_next=True)
        return one

    begin(done).check(attentive=True)
    done.label_all()
    no.answer("decline")
    weak.join().go_on(1)
    weak.go_on()
    weak.go_on(1)
    begin(absent).check(attentive=False)
    gone.join()
    walk_away(61)
    leaving = begin(erased).participant
    new.join()
    unblind(admin, [link.study])
    erasure.erase(leaving, admin)
    return link


def unzipped(content):
    with zipfile.ZipFile(io.BytesIO(content)) as package:
        return b"".join(map(package.read, package.namelist()))


def test_the_list_for_payment(crowd, admin, pages, api):
    Participant.objects.filter(stage="finished").update(
        joined_at=F("ended_at") - timedelta(seconds=450)
    )
    content = pages(admin).get(f"/studies/{crowd.study_id}/crowd/payments/").getvalue()
    rows = list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))
    columns = ("participant_id", "stage", "code", "answered", "tries", "flags")
    assert [tuple(row[name] for name in columns) for row in rows] == [
        ("'=pid-done", "finished", crowd.completion_code, "2", "1", ""),
        ("pid-no", "declined", crowd.declined_code, "0", "0", ""),
        ("pid-weak", "screened_out", crowd.screened_out_code, "0", "2", ""),
        ("pid-absent", "failed_checks", crowd.failed_checks_code, "1", "1", "failed_check"),
        ("pid-gone", "walked_away", "", "0", "0", ""),
        ("pid-new", "quiz", "", "0", "0", ""),
    ]
    assert (rows[0]["minutes"], rows[0]["active_minutes"]) == ("7.5", "0.8")
    route = f"/api/v1/studies/{crowd.study_id}/participants/"
    assert api(admin).get(f"{route}payments/").getvalue() == content
    assert api(admin).get(route).json()["results"][0]["participant_id"] == IDS[0]
    found = pages(admin).get(f"/studies/{crowd.study_id}/crowd/?find=PID-WEAK").text
    assert [given for given in IDS if given in found] == ["pid-weak"]
    for role, shown in (("admin", True), ("researcher", False)):
        page = pages(factories.user(f"another-{role}", role)).get(
            f"/studies/{crowd.study_id}/raters/"
        )
        assert ("/crowd/" in page.text) == shown and "pid-" not in page.text


def test_a_spreadsheet_changes_no_id_in_the_list(link_to):
    link, changed = link_to(), ["007", "612345678901234567890123", "6123e45", "1-2", "1.50", "@a"]
    kept = ["4217", "5f3ab", "e12"]
    for given in changed + kept:
        Visitor(link, given).answer("decline")
    rows = b"".join(roster.payment_list(link.study)).decode().splitlines()[1:]
    assert [row.split(",")[0] for row in rows] == [f"'{given}" for given in changed] + kept


def test_the_methods_count_everyone_and_an_archive_names_nobody(crowd, tmp_path):
    study, said = crowd.study, methods(crowd.study)
    for sentence in (
        "Of 7 people who followed the study’s link and answered its consent text, 1 finished, "
        "1 declined, 1 failed the screening, 1 failed attention checks, 1 walked away, 1 had "
        "stopped or were still at work and 1 had their data erased.",
        "Each who consented was asked to do 2 tasks.",
        "We screened 3 people by questions on the guideline, with a pass mark of 100% and 2 tries.",
        "Between tasks, 2 people met up to 1 instructed-response attention check, whose answers "
        "enter no figure; failing 1 ended their work.",
        "include answers from 1 person who did not finish, 1 of whom failed attention checks.",
        "Erasure removed 1 answer; of 1 erasure, 1 came after seeing results",
    ):
        assert sentence in said

    archive, tables = exported(study, "archive", names=True), exported(study, "jsonl", "all")
    leaving = (unzipped(archive) + unzipped(tables)).decode()
    secrets = [crowd.secret, crowd.completion_code, Identity.objects.first().return_digest]
    rows = map(json.loads, exported(study, "jsonl", "participants").splitlines())
    columns = ("annotator", "consented", "stage", "screening_scores", "checks_failed")
    assert [tuple(row[name] for name in columns) for row in rows] == [
        ("annotator-1", True, "finished", [1], 0),
        (None, False, "declined", [], 0),
        ("annotator-2", True, "screened_out", [0, 0], 0),
        ("annotator-3", True, "failed_checks", [1], 1),
        ("annotator-4", True, "walked_away", [], 0),
        ("annotator-5", True, "erased", [], 0),
        ("annotator-6", True, "quiz", [], 0),
    ]
    assert [each for each in ["pid-", *secrets] if each in leaving] == []
    (tmp_path / "study.zip").write_bytes(archive)
    copy = Study.objects.get(pk=import_file(tmp_path / "study.zip").id)
    assert re.search("Of 7 people.*server[.]", said)[0] in methods(copy)
    assert unzipped(exported(copy, "jsonl", "all")) == unzipped(tables)
    assert StudyLink.objects.get(study=copy).state == "withdrawn"

    setup.change_settings(study, state="closed")
    assert "1 walked away, 1 had not finished when the study closed and 1 had" in methods(study)


def test_erasure_leaves_nothing_of_them(transactional_db, link_to, admin, api, tmp_path):
    link = link_to({"annotators_per_key": 1}, places=1, keys=4)
    one = Visitor(link, "own-id").join()
    address, who = one.return_address, one.participant
    one.submit(one.claim(), pattern(description="own-description"), note="own-note")
    one.skip(one.claim(), "own-reason")
    one.save(one.claim(), pattern(description="own-draft"))
    made = exclusions.exclude_rater(link.study, who.member.user, "own-id asked for it", admin)
    exclusions.undo_exclusion(made, admin)
    methods(link.study)

    def stored():
        make_backup(tmp_path / "backup.zip")
        files = [*(settings.KEYLORE_HOME / "reports").iterdir()]
        if connection.vendor == "sqlite":
            database = Path(connection.settings_dict["NAME"])
            files += database.parent.glob(f"{database.name}*")
        backup = unzipped((tmp_path / "backup.zip").read_bytes())
        return backup + b"".join(path.read_bytes() for path in files)

    theirs = [f"own-{what}".encode() for what in ("id", "description", "note", "reason", "draft")]
    before = stored()
    assert all(each in before for each in theirs)
    route = f"/api/v1/studies/{link.study_id}/participants/{who.pk}/"
    assert [api(admin).delete(route).status_code for _ in range(2)] == [204, 204]
    after = stored()
    assert [each for each in theirs if each in after] == []
    assert one.client.get("/api/v1/labelling/assignments/").status_code == 401
    assert one.post(address, {}).status_code == 404
    assert "Erasure removed 1 answer; of 1 erasure, none came after" in methods(link.study)
    other = Visitor(link, "other").join()
    assert len(other.label_all()) == 4 and other.participant.member.pseudonym == "annotator-2"


def test_an_id_that_is_typed_into_an_answer_or_a_reason_is_masked(link_to, admin):
    link, given = link_to({"questions": [WHY]}), "5f3ab07c9d"
    one, short = Visitor(link, given).join(), Visitor(link, "17").join()
    signed = {"note": f"My ID:{given.upper()}.", "responses": {"why": f"{given} here"}}
    one.submit(one.claim(), pattern(description=f"Ships {given}"), **signed)
    held = one.claim()
    assert [one.skip(held, given).status_code for _ in range(2)] == [200, 200]
    short.submit(short.claim(), pattern(description="Ends with 17"))
    exclusions.exclude_rater(link.study, short.participant.member.user, f"17 copied {given}", admin)

    def column(table, name):
        return [row[name] for row in rows_of(link.study, table)]

    assert column("annotations", "note") == ["My ID:[id].", ""]
    assert column("patterns", "description") == ["Ships [id]", "Ends with 17"]
    assert (column("responses", "value"), column("skips", "reason")) == (["[id] here"], ["[id]"])
    assert column("exclusions", "reason") == ["17 copied [id]"]


def test_a_scheme_can_be_replaced_once_its_pilot_is_erased(link_to, admin):
    link = link_to({"questions": [WHY]})
    study, pilot = link.study, Visitor(link, "pilot").join()
    pilot.submit(pilot.claim())
    change_scheme(study, {"questions": [WHY | {"text": "Why so?"}]})
    erasure.erase(pilot.participant, admin)
    change_scheme(study, {"questions": [CLARITY | {"text": "Why?"}, WHY | {"text": "Say more"}]})
    one = Visitor(link, "first").join()
    one.submit(one.claim())
    change_scheme(study, {"questions": [CLARITY, WHY | {"text": "Say more"}]})
    assert [(row["question"], row["text"]) for row in rows_of(study, "questions")] == [
        ("clarity", "Why?"),
        ("clarity", "How clear?"),
        ("why", "Say more"),
    ]
