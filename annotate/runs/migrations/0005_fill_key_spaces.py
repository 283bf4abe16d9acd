"""Apart from the columns, since PostgreSQL cannot index a table with writes pending on it."""

from typing import Any

from django.db import migrations

from mining.key_space import weights_of


def fill(apps: Any, schema_editor: Any) -> None:
    jobs = apps.get_model("runs", "Job")._base_manager
    signs: dict[int, str] = {}
    # An analysis is newer than the run that it reads.
    for job in jobs.order_by("id"):
        stated = [each.get("sign") for each in (job.header, job.options)]
        own = "negative" if "negative" in stated else "positive"
        signs[job.pk] = signs.get(job.source_run_id, own)
        weights = weights_of(job.model, job.revision)
        jobs.filter(pk=job.pk).update(weights=weights, sign=signs[job.pk])


class Migration(migrations.Migration):
    dependencies = [("runs", "0004_key_space")]

    operations = [migrations.RunPython(fill, migrations.RunPython.noop)]
