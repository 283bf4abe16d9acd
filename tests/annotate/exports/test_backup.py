import io
import json
import sqlite3
import stat
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder

from annotate.exports.backup.making import make_backup
from annotate.exports.backup.restoring import restore_backup
from annotate.exports.packages import PackageWriter, write_package
from annotate.runs.models import Job
from annotate.studies.models import Annotation, Pattern
from mining.errors import UserError
from tests.annotate.exports.conftest import exported
from tests.annotate.exports.made_up import DRAFT, full_study, write_run
from tests.annotate.exports.reporting import all_figures, figures_in
from tests.support import factories, raters, studies
from tests.support.processes import Client, Installation
from tests.support.servers import Postgres, wait_for


def read(backup):
    with zipfile.ZipFile(backup) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    return json.loads(members.pop("manifest.json")), members


def rewrite(backup, about, members):
    with backup.open("wb") as out, write_package(out, about) as package:
        for name, content in members.items():
            package.add(name, [content])


@pytest.mark.processes
def test_a_backup_is_one_moment_and_restores_whole(transactional_db, tmp_path, monkeypatch):
    study, late = full_study(), factories.user("late")
    running = Job.objects.create(kind="mine", name="Half mined", model="m", state="running")
    running.steps.create(kind="shard", shard="work/1/shard")
    figures = all_figures(study.pk)
    counts = Annotation.objects.count(), Pattern.objects.count()
    task, add = studies.key_tasks(study)[0], PackageWriter.add

    def label():
        studies.submit(task, late, studies.pattern())
        connection.close()

    def add_and_then_label(package, name, chunks):
        add(package, name, chunks)
        if name.startswith("database/"):
            with ThreadPoolExecutor(1) as another:
                another.submit(label).result()

    monkeypatch.setattr(PackageWriter, "add", add_and_then_label)
    assert make_backup(tmp_path / "backup.zip") == []
    assert Annotation.objects.count() > counts[0] + 10
    assert stat.S_IMODE((tmp_path / "backup.zip").stat().st_mode) == 0o600

    with Installation(tmp_path / "new") as lab:
        assert "“Half mined” was unfinished" in lab.keylore("restore", tmp_path / "backup.zip")
        assert figures_in(lab, study.pk) == figures
    with closing(sqlite3.connect(lab.home / "keylore.sqlite3")) as restored:
        for table, count in zip(("annotation", "pattern"), counts, strict=True):
            assert restored.execute(f"SELECT count(*) FROM studies_{table}").fetchone() == (count,)
        assert DRAFT in str(restored.execute("SELECT draft FROM studies_assignment").fetchall())
    assert (lab.home / "files" / study.run.result.name).stat().st_size == study.run.result.size


class Reviser:
    """Revises one answer again and again, and notes each that the server acknowledges."""

    def __init__(self, client, study_id):
        self.client, self.acknowledged, self.stop = client, [], threading.Event()
        self.sheet = client.call("POST", f"labelling/studies/{study_id}/claim/")["assignment"]

    def revise(self):
        route, text = f"labelling/assignments/{self.sheet['id']}/", f"Take {len(self.acknowledged)}"
        answer = {"patterns": [raters.pattern(description=text)]}
        answer["revision"] = self.client.call("GET", route)["revision"]
        self.client.call("POST", f"{route}submit/", **answer)
        self.acknowledged.append(text)

    def keep_revising(self):
        while not self.stop.wait(0.05):
            self.revise()


def table(client, name):
    response = client.get(f"/api/v1/studies/1/export/?format=jsonl&table={name}")
    return [json.loads(line) for line in io.BytesIO(response.content)]


@pytest.mark.processes
@pytest.mark.parametrize("source", ["sqlite", "postgresql"])
def test_a_backup_made_while_someone_labels_restores_on_the_other_engine(tmp_path, source):
    backup = tmp_path / "backup.zip"
    with Postgres(fsync=False) as server:
        old_url, new_url = ("", server.url) if source == "sqlite" else (server.url, "")
        with Installation(tmp_path / "old", DATABASE_URL=old_url) as lab:
            lab.serve("--no-worker")
            admin = lab.admin()
            upload = {"file": write_run(tmp_path / "run.jsonl").read_bytes()}
            run = admin.post("/api/v1/imports/", files=upload).json()["id"]
            admin.call("POST", "studies/", run=run, practice=False)
            admin.call("POST", "studies/1/unblind/")
            rater = Reviser(lab.invite("rater"), 1)
            with ThreadPoolExecutor(1) as pool:
                labelling = pool.submit(rater.keep_revising)
                try:
                    before = wait_for(lambda: len(rater.acknowledged), "a first label", 60)
                    lab.keylore("backup", backup)
                finally:
                    rater.stop.set()
                labelling.result()
            assert len(rater.acknowledged) > before

        with Installation(tmp_path / "new", DATABASE_URL=new_url) as lab:
            lab.keylore("restore", backup)
            lab.serve("--no-worker")
            cookies, admin = admin.cookies, Client(lab.url, admin.token)
            kept = [row["description"] for row in table(admin, "patterns")]
            assert len(kept) >= before and kept == rater.acknowledged[: len(kept)]
            assert len(table(admin, "annotations")) == len(kept)
            signed_in = Client(lab.url).get("/people/", cookies=cookies, allow_redirects=False)
            assert signed_in.status_code == 200
            rater.client = Client(lab.url, rater.client.token)
            rater.revise()
            assert len(table(admin, "patterns")) == len(kept) + 1


def test_restoring_refuses_before_it_writes(study, tmp_path, settings):
    backup = tmp_path / "backup.zip"
    make_backup(backup)
    about, members = read(backup)
    settings.MEDIA_ROOT = tmp_path / "new" / "files"
    for changes, extra, message in [
        ({}, {}, "never overwrites"),
        ({"migrations": [["studies", "9999_next"]]}, {}, "newer Keylore"),
        ({"version": 2}, {}, "newer Keylore"),
        ({"format": "keylore.study"}, {}, "keylore import"),
        ({}, {"files/../stray": b"x"}, "outside the file store"),
        ({}, {f"files/{tmp_path}/new/stray": b"x"}, "outside the file store"),
    ]:
        rewrite(backup, about | changes, members | extra)
        with pytest.raises(UserError, match=message):
            restore_backup(backup)
    assert not (tmp_path / "new").exists()


def test_a_backup_says_when_it_cannot_be_whole(study, keylore, tmp_path, settings):
    (tmp_path / "notes.txt").write_text("Mine", encoding="utf-8")
    assert "not an earlier backup" in keylore("backup", tmp_path / "notes.txt").stderr
    assert "inside the file store" in keylore("backup", settings.MEDIA_ROOT).stderr
    assert keylore("backup", tmp_path).stdout.startswith(f"{tmp_path}/keylore-")
    settings.MEDIA_ROOT = tmp_path / "unmounted"
    result = keylore("backup", tmp_path / "partial.zip")
    assert result.exit_code == 1 and study.run.result.name in result.stderr
    MigrationRecorder(connection).record_applied("studies", "9999_next")
    assert "newer Keylore" in keylore("backup", tmp_path / "newer.zip").stderr
    assert not (tmp_path / "newer.zip").exists()


def test_a_backup_replaces_an_earlier_one_and_no_other_zip(study, keylore, tmp_path):
    archive = exported(study, "archive")
    (tmp_path / "study.zip").write_bytes(archive)
    assert "not an earlier backup" in keylore("backup", tmp_path / "study.zip").stderr
    assert (tmp_path / "study.zip").read_bytes() == archive
    assert [keylore("backup", tmp_path / "nightly.zip").exit_code for _ in range(2)] == [0, 0]
