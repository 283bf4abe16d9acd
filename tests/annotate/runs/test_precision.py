"""Which precision scored a trigger, in the database and in jobs from before it was recorded."""

from dataclasses import replace
from importlib import import_module
from types import SimpleNamespace

from django.apps import apps
from django.db import connection

from annotate.runs.keys import ensure_triggers
from annotate.runs.models import Key, Step, Trigger
from annotate.runs.stores import open_store
from tests.annotate.runs.toy import found, fresh


def upgrade():
    migration = import_module("annotate.runs.migrations.0006_rescoring")
    migration.carry_over(apps, SimpleNamespace(connection=connection))


def test_a_release_1_job_that_was_about_to_finish_is_rescored_first(queue, model, worker):
    run = queue(model=replace(model, dtype="bfloat16"))
    while not run.steps.filter(kind="select").exists():
        worker.do_next()
    run.steps.filter(kind="select").update(kind="finish")
    run.steps.filter(kind="merge", into=None).update(into=Step.objects.get(kind="finish"))

    upgrade()
    worker.drain()
    assert found(run) == open_store(fresh(run)).header["rescored"] == [0, 1, 2]
    assert fresh(run).options["rescore"] == "all"


def test_a_release_1_run_gives_its_one_precision_to_every_trigger(queue, model, worker):
    runs = [queue(model=replace(model, dtype="float16")) for _ in range(2)]
    worker.drain()
    ensure_triggers(Key.objects.all())
    for run, scored_in in zip(map(fresh, runs), ("float16", "float32"), strict=True):
        run.header["scored_in"] = scored_in
        run.save()

    upgrade()
    wanted = {(runs[0].pk, "float16"), (runs[1].pk, "float32")}
    assert set(Key.objects.values_list("run", "scored_in")) == wanted
    assert set(Trigger.objects.values_list("key__run", "scored_in")) == wanted
