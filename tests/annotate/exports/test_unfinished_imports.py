"""An import is written in many transactions, and nobody sees it until the last."""

from datetime import timedelta

import pytest
from django.apps import apps
from django.db import connection
from django.utils import timezone

from annotate.exports.archive import reading
from annotate.exports.importing import import_file
from annotate.runs import inserting
from annotate.runs.models import Job, Run
from annotate.studies.models import Study
from tests.annotate.exports.conftest import exported
from tests.annotate.exports.made_up import full_study, write_run
from tests.support import factories
from tests.support.connections import elsewhere

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def archive(tmp_path):
    (tmp_path / "study.zip").write_bytes(exported(full_study(layers=1, keys=4), "archive"))
    return tmp_path / "study.zip"


@pytest.fixture
def run_file(tmp_path):
    return write_run(tmp_path / "run.jsonl")


def after_each_turn(monkeypatch, action, rows):
    """`action` runs whenever a batch of `rows` has been committed."""
    in_turns = inserting.in_turns

    def watched(items, size=0):
        for batch in in_turns(items, rows):
            yield batch
            if not connection.in_atomic_block:
                action()

    monkeypatch.setattr(inserting, "in_turns", watched)


def everything(settings):
    counts = {model: model._base_manager.count() for model in apps.get_models()}
    return counts, sorted(settings.KEYLORE_FILES.glob("results/*"))


@pytest.mark.parametrize(("file", "rows"), [("archive", 500), ("run_file", 2)])
def test_others_write_meanwhile_and_see_none_of_it(file, rows, request, monkeypatch, api):
    path, seen = request.getfixturevalue(file), []
    client = api(factories.user("watcher", "admin"))

    def look():
        listed = (client.get(f"/api/v1/{route}/").json()["count"] for route in ("runs", "studies"))
        return (*listed, Job.objects.count(), Run.objects.count(), Study.objects.count())

    def write_and_look():
        factories.user(f"person{len(seen)}")
        return look()

    before = look()
    after_each_turn(monkeypatch, lambda: seen.append(elsewhere(write_and_look)), rows)
    import_file(path)
    assert len(seen) > 2 and set(seen) == {before} != {look()}


@pytest.mark.parametrize(("file", "turn"), [("archive", 6), ("run_file", 0)])
def test_an_interrupted_import_leaves_nothing(file, turn, request, monkeypatch, settings):
    path, turns = request.getfixturevalue(file), iter(range(1000))
    before = everything(settings)

    def interrupt():
        if next(turns) == turn:
            raise KeyboardInterrupt

    after_each_turn(monkeypatch, interrupt, 500)
    with pytest.raises(KeyboardInterrupt):
        import_file(path)
    assert everything(settings) == before


def test_a_killed_import_is_cleared_by_one_a_day_later(archive, monkeypatch, settings, tmp_path):
    before = everything(settings)
    with monkeypatch.context() as killed:
        killed.setattr(reading, "_reveal", lambda *_: None)
        import_file(archive)
    left = everything(settings)
    (tmp_path / "other").write_bytes(b"Nothing to import")

    def import_another():
        with pytest.raises(Exception, match="not a file that Keylore imports"):
            import_file(tmp_path / "other")
        return everything(settings)

    assert import_another() == left != before
    Job._base_manager.update(created_at=timezone.now() - timedelta(hours=25))
    assert import_another() == before
