from typing import Any

from django.db import migrations, models

PRECISIONS = [("float32", "float32"), ("bfloat16", "bfloat16"), ("float16", "float16")]
STEPS = ("plan", "shard", "merge", "select", "rescore", "finish")


def carry_over(apps: Any, schema_editor: Any) -> None:
    jobs, keys, triggers, steps = (
        apps.get_model("runs", name)._base_manager.using(schema_editor.connection.alias)
        for name in ("Job", "Key", "Trigger", "Step")
    )
    for run in jobs.filter(kind="mine").exclude(dtype="float32"):
        if run.state != "done":
            # It was queued when finishing included rescoring, and of everything.
            jobs.filter(pk=run.pk).update(options=run.options | {"rescore": "all"})
            steps.filter(job=run.pk, kind="finish").update(kind="select")
        elif run.header.get("scored_in") != "float32":
            keys.filter(run=run.pk).update(scored_in=run.dtype)
            triggers.filter(key__run=run.pk).update(scored_in=run.dtype)


class Migration(migrations.Migration):
    dependencies = [("runs", "0005_fill_key_spaces")]

    operations = [
        migrations.AddField(
            model_name="key",
            name="scored_in",
            field=models.CharField(choices=PRECISIONS, default="float32", max_length=16),
        ),
        migrations.AddField(
            model_name="trigger",
            name="scored_in",
            field=models.CharField(choices=PRECISIONS, default="float32", max_length=16),
        ),
        migrations.AddField(
            model_name="job",
            name="local_model",
            field=models.CharField(blank=True, max_length=500),
        ),
        migrations.AddField(
            model_name="job",
            name="local_revision",
            field=models.CharField(blank=True, max_length=100),
        ),
        migrations.AlterField(
            model_name="step",
            name="kind",
            field=models.CharField(choices=[(kind, kind.title()) for kind in STEPS], max_length=8),
        ),
        migrations.RunPython(carry_over, migrations.RunPython.noop),
    ]
