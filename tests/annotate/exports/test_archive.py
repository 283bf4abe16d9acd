import io
import json
import zipfile

import pytest
from django.apps import apps
from django.db import connection

from annotate.accounts.models import User
from annotate.exports.archive.layout import FORMAT, PARTS, VERSION
from annotate.exports.importing import import_file
from annotate.exports.packages import PackageReader, json_line, write_package
from annotate.runs import inserting
from annotate.studies.blinding import is_unblinded, unblind
from annotate.studies.models import Look, Study, WithheldTask
from annotate.studies.setup import add_keys
from mining.corpus import limits
from mining.errors import UserError
from tests.annotate.exports.conftest import exported, rows_of
from tests.annotate.exports.made_up import full_study, write_run
from tests.annotate.exports.reporting import all_figures, figures_in
from tests.support import studies
from tests.support.processes import Installation
from tests.support.servers import Postgres


@pytest.fixture
def bring(tmp_path):
    def bring(content):
        (tmp_path / "study.zip").write_bytes(content)
        return Study.objects.get(pk=import_file(tmp_path / "study.zip").id)

    return bring


@pytest.fixture
def refused(bring, settings):
    def state():
        counts = [model.objects.count() for model in apps.get_models()]
        return counts, sorted(settings.KEYLORE_FILES.rglob("*"))

    def refused(content, message):
        before = state()
        with pytest.raises(UserError, match=message):
            bring(content)
        assert state() == before

    return refused


def members_of(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist() if name != "manifest.json"}


def packed(members, **about):
    """An archive whose manifest is in order, whatever its members hold."""
    out = io.BytesIO()
    with write_package(out, {"format": FORMAT, "version": VERSION} | about) as package:
        for name, content in members.items():
            package.add(name, [content])
    return out.getvalue()


def with_first_row(members, table, **changes):
    first, _, rest = members[f"{table}.jsonl"].partition(b"\n")
    return packed(members | {f"{table}.jsonl": json_line(json.loads(first) | changes) + rest})


def test_every_table_of_a_study_travels():
    # These two only govern what an account may do next, and nobody can sign in as a stand-in.
    left = set(apps.get_app_config("studies").get_models()) - {part.model for part in PARTS}
    assert left == {Look, WithheldTask}


def test_an_imported_study_reports_and_exports_as_the_original(study, bring):
    archive = exported(study, "archive")
    for copy in (bring(archive), bring(archive)):
        assert copy.run_id != study.run_id and copy.state == "paused"
        assert all_figures(copy.pk) == all_figures(study.pk)
        assert exported(copy, "jsonl", "all") == exported(study, "jsonl", "all")


@pytest.mark.processes
def test_sqlite_to_postgresql_and_back(db, tmp_path):
    study = full_study(layers=3, keys=4)
    study.state = "closed"
    study.save()
    archive, figures = exported(study, "archive"), all_figures(study.pk)
    (tmp_path / "moving.zip").write_bytes(archive)
    with Postgres(fsync=False) as server:
        for name, settings in (("there", {"DATABASE_URL": server.url}), ("back", {})):
            with Installation(tmp_path / name, **settings) as lab:
                assert "Imported study 1" in lab.keylore("import", tmp_path / "moving.zip")
                assert figures_in(lab, 1) == figures
                (tmp_path / "moving.zip").unlink()
                lab.keylore("export", 1, "--format=archive", "--out", tmp_path / "moving.zip")
                assert members_of((tmp_path / "moving.zip").read_bytes()) == members_of(archive)


def test_a_name_in_an_archive_never_stands_for_someone_here(study, bring):
    copy = bring(exported(study, "archive", names=True))
    raters = User.objects.filter(memberships__study=copy)
    assert "first.person@import-1" in {rater.username for rater in raters}
    assert not any(rater.is_active or rater.has_usable_password() for rater in raters)


def test_an_imported_study_can_take_more_keys(db, tmp_path, bring):
    from annotate.runs.models import Run

    run = Run.objects.get(pk=import_file(write_run(tmp_path / "run.jsonl")).id)
    copy = bring(exported(studies.study(run, keys=[(1, 100)]), "archive"))
    assert add_keys(copy, keys=[(0, 100)]) == 1
    assert rows_of(copy, "triggers")[0]["prefix"] == "= Harbour = opens"


def test_a_damaged_file_is_refused(study, refused):
    whole = exported(study, "archive")
    refused(whole[: len(whole) // 2], "cut short")
    with zipfile.ZipFile(io.BytesIO(whole)) as archive:
        entries, manifest = archive.infolist(), archive.read("manifest.json")
    for entry in entries:
        place = entry.header_offset + 50 + len(entry.filename) + entry.compress_size // 2
        refused(whole[:place] + bytes([whole[place] ^ 0xFF]) + whole[place + 1 :], "is damaged")
    edited = io.BytesIO()
    with zipfile.ZipFile(edited, "w") as archive:
        for name, content in (members_of(whole) | {"manifest.json": manifest}).items():
            archive.writestr(name, content.replace(b"Rivers", b"Lakes"))
    refused(edited.getvalue(), "patterns.jsonl has been changed")


def test_a_newer_or_foreign_file_is_refused(study, refused, monkeypatch):
    members = members_of(exported(study, "archive"))
    refused(packed(members, version=VERSION + 1), "newer Keylore")
    refused(packed(members, format="keylore.backup"), "keylore restore")
    refused(exported(study, "csv", "all"), "not a Keylore study archive")
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED_BYTES", 1000)
    refused(packed({"zeros": bytes(10**6)}), "too much for its size")


def test_rows_that_do_not_fit_leave_nothing_behind(study, refused):
    members = members_of(exported(study, "archive"))
    for table, changes, message in [
        ("verifications", {"member": 99}, "line 1: “member” cannot be 99"),
        ("verifications", {"member": 0}, "line 1: “member” cannot be 0"),
        ("verifications", {"member": 1.0}, "line 1: “member” cannot be 1.0"),
        ("verifications", {"chosen": [True]}, "does not judge each"),
        ("verifications", {"origins": ["random", "lower"]}, "not from where it says"),
        ("verifications", {"origins": ["reserve", "else"]}, "“origins” cannot be"),
        ("patterns", {"ranks": [0, 1, 99]}, "a prefix that its key does not have"),
        ("patterns", {"ranks": "012"}, "“ranks” cannot be"),
        ("patterns", {"kind": "deep"}, "“kind” cannot be"),
        ("patterns", {"description": "a\0b"}, "“description” cannot be"),
        ("triggers", {"coefficient": float("inf")}, "“coefficient” cannot be"),
        ("triggers", {"rank": 1}, "do not fit together"),
        ("keys", {"layer": 7}, "outside its model"),
        ("study", {"basis_rule": {}}, "basis rule"),
        ("people", {"id": 2}, "out of order"),
    ]:
        refused(with_first_row(members, table, **changes), message)
    refused(packed(members | {"triggers.store": b"Not one."}), "trigger store")
    refused(packed({n: c for n, c in members.items() if n != "tasks.jsonl"}), "no tasks.jsonl")


def test_an_archive_is_read_before_the_transaction_that_others_wait_for(study, bring, monkeypatch):
    archive, rows, depths = exported(study, "archive"), PackageReader.rows, set()

    def watched(package, member):
        for row in rows(package, member):
            depths.add(len(connection.atomic_blocks))
            yield row

    monkeypatch.setattr(PackageReader, "rows", watched)
    bring(archive)
    assert depths == {len(connection.atomic_blocks)}


def test_rows_keep_their_links_across_batches(study, bring, monkeypatch):
    monkeypatch.setattr(inserting, "_ROWS_AT_ONCE", 7)
    copy = bring(exported(study, "archive"))
    assert exported(copy, "jsonl", "all") == exported(study, "jsonl", "all")


def test_an_archive_writes_nothing_by_its_members_names(study, bring, tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    strays = dict.fromkeys(["../stray", "stray", str(tmp_path / "stray")], b"x")
    members = members_of(exported(study, "archive")) | strays
    copy = bring(with_first_row(members, "run", result="../stray"))
    assert copy.run.result.name.startswith("results/")
    assert not list(tmp_path.rglob("stray"))


def test_whoever_has_seen_the_same_keys_here_is_not_blind(study, bring, researcher, admin):
    unblind(researcher, [study])
    copy = bring(exported(study, "archive"))
    assert (is_unblinded(researcher, copy), is_unblinded(admin, copy)) == (True, False)
