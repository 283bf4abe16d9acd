"""What was stored before the splitter had editions was split by the first."""

from typing import Any

from django.db import migrations


def record(apps: Any, schema_editor: Any) -> None:
    corpora = apps.get_model("runs", "Corpus")._base_manager.filter(holds="corpus")
    jobs = apps.get_model("runs", "Job")._base_manager.filter(corpus__in=corpora)
    for rows, field in ((corpora, "options"), (jobs, "corpus_options")):
        for pk, options in list(rows.values_list("pk", field)):
            rows.filter(pk=pk).update(**{field: {"splitter": "1", **options}})


class Migration(migrations.Migration):
    dependencies = [("runs", "0006_rescoring")]

    operations = [migrations.RunPython(record, migrations.RunPython.noop)]
