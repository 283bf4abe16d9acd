import django.db.models.deletion
import django.db.models.functions.datetime
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Corpus",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=200)),
                (
                    "holds",
                    models.CharField(
                        choices=[("corpus", "Text"), ("facts", "Facts")],
                        default="corpus",
                        max_length=8,
                    ),
                ),
                ("files", models.JSONField(default=list)),
                ("location", models.CharField(blank=True, max_length=1000)),
                ("size", models.PositiveBigIntegerField(default=0)),
                ("credit", models.CharField(blank=True, max_length=1000)),
                ("options", models.JSONField(default=dict)),
                ("preview", models.JSONField(default=list)),
                ("summary", models.JSONField(default=dict)),
                ("problem", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("archived", models.BooleanField(default=False)),
            ],
            options={
                "verbose_name_plural": "corpora",
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="Key",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("layer", models.PositiveIntegerField()),
                ("index", models.PositiveIntegerField(null=True)),
                (
                    "decoy",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("random_prefixes", "Random Prefixes"),
                            ("random_direction", "Random Direction"),
                        ],
                        max_length=20,
                    ),
                ),
                ("flags", models.JSONField(default=list)),
                ("size", models.PositiveIntegerField()),
                ("top_coefficient", models.FloatField(null=True)),
                ("active_share", models.FloatField(null=True)),
                ("last_token_share", models.FloatField(null=True)),
            ],
            options={
                "ordering": ["layer", "index", "id"],
            },
        ),
        migrations.CreateModel(
            name="Worker",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=300, unique=True)),
                ("host", models.CharField(max_length=255)),
                ("pid", models.PositiveIntegerField()),
                (
                    "queue",
                    models.CharField(
                        choices=[("jobs", "Jobs"), ("probes", "Probes")], max_length=8
                    ),
                ),
                ("device", models.CharField(max_length=100)),
                ("started_at", models.DateTimeField(auto_now_add=True)),
                ("seen_at", models.DateTimeField()),
                ("alive_until", models.DateTimeField()),
            ],
            options={
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="Job",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("kind", models.CharField(max_length=32)),
                ("name", models.CharField(max_length=200)),
                ("model", models.CharField(max_length=500)),
                ("revision", models.CharField(blank=True, max_length=100)),
                ("dtype", models.CharField(default="float32", max_length=16)),
                ("device_map", models.CharField(blank=True, max_length=32)),
                ("allow_pickle", models.BooleanField(default=False)),
                ("layers", models.PositiveIntegerField(default=0)),
                ("corpus_options", models.JSONField(default=dict)),
                ("options", models.JSONField(default=dict)),
                ("imported", models.BooleanField(default=False)),
                ("priority", models.IntegerField(default=0)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("done", "Done"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                        ],
                        db_index=True,
                        default="queued",
                        max_length=16,
                    ),
                ),
                ("error", models.TextField(blank=True)),
                ("header", models.JSONField(default=dict)),
                ("result", models.FileField(blank=True, max_length=300, upload_to="")),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("started_at", models.DateTimeField(null=True)),
                ("finished_at", models.DateTimeField(null=True)),
                ("archived", models.BooleanField(default=False)),
                (
                    "corpus",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="jobs",
                        to="runs.corpus",
                    ),
                ),
                (
                    "created_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="Run",
            fields=[],
            options={
                "proxy": True,
                "indexes": [],
                "constraints": [],
            },
            bases=("runs.job",),
        ),
        migrations.CreateModel(
            name="Probe",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("model", models.CharField(max_length=4096)),
                ("name", models.CharField(max_length=64)),
                ("arguments", models.JSONField(default=dict)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("done", "Done"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                        ],
                        db_index=True,
                        default="queued",
                        max_length=16,
                    ),
                ),
                ("answer", models.TextField(blank=True)),
                ("error", models.TextField(blank=True)),
                ("worker", models.CharField(blank=True, max_length=300)),
                (
                    "created_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                (
                    "asked_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "job",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="probes",
                        to="runs.job",
                    ),
                ),
                (
                    "key",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="runs.key",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.AddField(
            model_name="key",
            name="run",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="keys", to="runs.run"
            ),
        ),
        migrations.AddField(
            model_name="job",
            name="source_run",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="analyses",
                to="runs.run",
            ),
        ),
        migrations.CreateModel(
            name="Step",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("finish", "Finish"),
                            ("merge", "Merge"),
                            ("plan", "Plan"),
                            ("shard", "Shard"),
                        ],
                        max_length=8,
                    ),
                ),
                ("number", models.PositiveIntegerField(default=0)),
                (
                    "state",
                    models.CharField(
                        choices=[("waiting", "Waiting"), ("running", "Running"), ("done", "Done")],
                        default="waiting",
                        max_length=8,
                    ),
                ),
                ("shard", models.CharField(blank=True, max_length=300)),
                ("part", models.CharField(blank=True, max_length=300)),
                ("units", models.PositiveBigIntegerField(default=0)),
                ("units_done", models.PositiveBigIntegerField(default=0)),
                ("rate", models.FloatField(null=True)),
                ("seconds", models.FloatField(null=True)),
                ("attempts", models.PositiveSmallIntegerField(default=0)),
                ("error", models.TextField(blank=True)),
                ("worker", models.CharField(blank=True, max_length=300)),
                ("token", models.CharField(blank=True, max_length=32)),
                ("lease_until", models.DateTimeField(null=True)),
                (
                    "into",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="sources",
                        to="runs.step",
                    ),
                ),
                (
                    "job",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="steps",
                        to="runs.job",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
                "indexes": [
                    models.Index(fields=["state", "job", "kind", "number"], name="next_step")
                ],
                "constraints": [
                    models.UniqueConstraint(fields=("job", "kind", "number"), name="one_step")
                ],
            },
        ),
        migrations.CreateModel(
            name="Trigger",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("rank", models.PositiveIntegerField()),
                ("prefix", models.TextField()),
                ("token_ids", models.JSONField()),
                ("offsets", models.JSONField()),
                ("coefficient", models.FloatField()),
                ("coefficients", models.JSONField(null=True)),
                ("next_token", models.TextField(null=True)),
                ("next_token_id", models.PositiveIntegerField(null=True)),
                ("count", models.PositiveBigIntegerField()),
                ("sentence", models.TextField()),
                ("sentence_index", models.PositiveBigIntegerField()),
                ("document", models.TextField()),
                ("document_index", models.PositiveBigIntegerField()),
                ("partial", models.BooleanField(default=False)),
                ("mid_word", models.BooleanField(default=False)),
                (
                    "key",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="triggers",
                        to="runs.key",
                    ),
                ),
            ],
            options={
                "ordering": ["key_id", "rank"],
                "constraints": [
                    models.UniqueConstraint(fields=("key", "rank"), name="one_trigger")
                ],
            },
        ),
        migrations.AddConstraint(
            model_name="key",
            constraint=models.UniqueConstraint(fields=("run", "layer", "index"), name="one_key"),
        ),
    ]
