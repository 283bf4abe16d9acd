import uuid

import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import annotate.studies.kinds


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("runs", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Assignment",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("public_id", models.UUIDField(default=uuid.uuid4, unique=True)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("open", "Open"),
                            ("submitted", "Submitted"),
                            ("skipped", "Skipped"),
                        ],
                        default="open",
                        max_length=10,
                    ),
                ),
                ("row_seed", models.PositiveIntegerField()),
                ("claimed_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("reserved_until", models.DateTimeField(null=True)),
                ("skip_reason", models.TextField(blank=True)),
                ("draft", models.JSONField(null=True)),
                ("revision", models.PositiveIntegerField(default=0)),
                ("writer", models.CharField(blank=True, max_length=64)),
            ],
        ),
        migrations.CreateModel(
            name="Guideline",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("version", models.PositiveIntegerField()),
                ("text", models.TextField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
            options={
                "ordering": ["-version"],
            },
        ),
        migrations.CreateModel(
            name="Adjudication",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("note", models.TextField(blank=True)),
                ("answer_count", models.PositiveSmallIntegerField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="adjudications",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="AdjudicatedPattern",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("description", models.TextField()),
                (
                    "kind",
                    models.CharField(
                        choices=[("shallow", "Shallow"), ("semantic", "Semantic")], max_length=8
                    ),
                ),
                (
                    "basis",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("wording", "Wording"),
                            ("word_piece", "Word piece"),
                            ("syntax", "Syntax"),
                            ("word_class", "Word class"),
                            ("topic", "Topic"),
                        ],
                        max_length=12,
                    ),
                ),
                ("ranks", models.JSONField()),
                (
                    "adjudication",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="patterns",
                        to="studies.adjudication",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Annotation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("submission_id", models.UUIDField(default=uuid.uuid4)),
                ("submitted_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("unblinded", models.BooleanField(default=False)),
                ("note", models.TextField(blank=True)),
                ("aids", models.JSONField(default=list)),
                ("active_seconds", models.FloatField(null=True)),
                (
                    "assignment",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="annotations",
                        to="studies.assignment",
                    ),
                ),
                (
                    "guideline",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="annotations",
                        to="studies.guideline",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Member",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("pseudonym", models.CharField(max_length=20)),
                ("active", models.BooleanField(default=True)),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="memberships",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.AddField(
            model_name="assignment",
            name="member",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="assignments",
                to="studies.member",
            ),
        ),
        migrations.CreateModel(
            name="Pattern",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("description", models.TextField()),
                (
                    "kind",
                    models.CharField(
                        choices=[("shallow", "Shallow"), ("semantic", "Semantic")], max_length=8
                    ),
                ),
                (
                    "basis",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("wording", "Wording"),
                            ("word_piece", "Word piece"),
                            ("syntax", "Syntax"),
                            ("word_class", "Word class"),
                            ("topic", "Topic"),
                        ],
                        max_length=12,
                    ),
                ),
                ("ranks", models.JSONField()),
                (
                    "annotation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="patterns",
                        to="studies.annotation",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Study",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=200)),
                (
                    "state",
                    models.CharField(
                        choices=[("open", "Open"), ("paused", "Paused"), ("closed", "Closed")],
                        default="open",
                        max_length=8,
                    ),
                ),
                (
                    "open_to_all",
                    models.BooleanField(
                        default=True,
                        help_text="People join by starting to label. Otherwise only those you add can label. Model raters are always added one by one.",
                        verbose_name="open to everyone with an account",
                    ),
                ),
                (
                    "seed",
                    models.PositiveIntegerField(
                        default=0, help_text="Fixes the sample of keys and the order of work."
                    ),
                ),
                (
                    "annotators_per_key",
                    models.PositiveSmallIntegerField(
                        default=2,
                        help_text="Agreement needs two or more.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(50),
                        ],
                        verbose_name="people for each key",
                    ),
                ),
                (
                    "overlap_share",
                    models.FloatField(
                        default=1.0,
                        help_text="The share of keys that get that many people. The rest get one.",
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1),
                        ],
                    ),
                ),
                (
                    "decoy_share",
                    models.FloatField(
                        default=0.1,
                        help_text="The share of all tasks that are decoys, as far as the run has them. They show how often people find a pattern in noise.",
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(0.5),
                        ],
                    ),
                ),
                (
                    "prefix_decoys",
                    models.BooleanField(
                        default=True,
                        help_text="Decoys made of text that no key chose.",
                        verbose_name="random prefixes",
                    ),
                ),
                (
                    "direction_decoys",
                    models.BooleanField(
                        default=True,
                        help_text="Decoys made of the triggers of a random vector in a key’s place.",
                        verbose_name="random directions",
                    ),
                ),
                (
                    "practice",
                    models.BooleanField(
                        default=True,
                        help_text="Each is followed by feedback.",
                        verbose_name="practice keys first",
                    ),
                ),
                (
                    "verification",
                    models.BooleanField(
                        default=False,
                        help_text="Someone who did not label a key sorts unseen prefixes by its descriptions. It needs a rater more than the number for each key.",
                        verbose_name="verification round",
                    ),
                ),
                (
                    "selection_aids",
                    models.BooleanField(
                        default=True,
                        help_text="Search, ranges and grouping by last word. They save time, but more for shallow patterns than for semantic ones.",
                    ),
                ),
                (
                    "show_coefficients",
                    models.BooleanField(
                        default=False,
                        help_text="A heat map of the key’s coefficient on each token.",
                    ),
                ),
                (
                    "show_next_tokens",
                    models.BooleanField(
                        default=False,
                        help_text="The token that followed each prefix in the corpus.",
                    ),
                ),
                (
                    "basis_rule",
                    models.JSONField(
                        default=annotate.studies.kinds.default_basis_rule,
                        help_text="The kind that each basis sets. It is fixed once the study is made; the report can be recomputed under another rule.",
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="studies",
                        to="runs.run",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "studies",
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="PracticeKey",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("prefixes", models.JSONField()),
                ("answer", models.JSONField()),
                ("explanation", models.TextField(blank=True)),
                ("model_labelled", models.BooleanField(default=False)),
                ("active", models.BooleanField(default=True)),
                (
                    "study",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="practice_keys",
                        to="studies.study",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.AddField(
            model_name="member",
            name="study",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="members",
                to="studies.study",
            ),
        ),
        migrations.AddField(
            model_name="guideline",
            name="study",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="guidelines",
                to="studies.study",
            ),
        ),
        migrations.CreateModel(
            name="Task",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("position", models.PositiveIntegerField()),
                ("wanted", models.PositiveSmallIntegerField()),
                (
                    "key",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="tasks",
                        to="runs.key",
                    ),
                ),
                (
                    "practice",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="task",
                        to="studies.practicekey",
                    ),
                ),
                (
                    "study",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="tasks",
                        to="studies.study",
                    ),
                ),
            ],
            options={
                "ordering": ["position", "id"],
            },
        ),
        migrations.AddField(
            model_name="assignment",
            name="task",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="assignments",
                to="studies.task",
            ),
        ),
        migrations.AddField(
            model_name="adjudication",
            name="task",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="adjudications",
                to="studies.task",
            ),
        ),
        migrations.CreateModel(
            name="Unblinding",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "study",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="unblindings",
                        to="studies.study",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="unblindings",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Verification",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("public_id", models.UUIDField(default=uuid.uuid4, unique=True)),
                ("prefixes", models.JSONField()),
                ("endings", models.JSONField(default=list)),
                ("truth", models.JSONField()),
                ("chosen", models.JSONField(null=True)),
                ("claimed_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("submitted_at", models.DateTimeField(null=True)),
                ("unblinded", models.BooleanField(default=False)),
                (
                    "annotation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="verifications",
                        to="studies.annotation",
                    ),
                ),
                (
                    "member",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="verifications",
                        to="studies.member",
                    ),
                ),
            ],
        ),
        migrations.AddConstraint(
            model_name="annotation",
            constraint=models.UniqueConstraint(
                fields=("assignment", "submission_id"), name="one_submission"
            ),
        ),
        migrations.AddConstraint(
            model_name="member",
            constraint=models.UniqueConstraint(fields=("study", "user"), name="one_membership"),
        ),
        migrations.AddConstraint(
            model_name="member",
            constraint=models.UniqueConstraint(fields=("study", "pseudonym"), name="one_pseudonym"),
        ),
        migrations.AddConstraint(
            model_name="guideline",
            constraint=models.UniqueConstraint(fields=("study", "version"), name="one_version"),
        ),
        migrations.AddConstraint(
            model_name="task",
            constraint=models.UniqueConstraint(fields=("study", "key"), name="one_task"),
        ),
        migrations.AddConstraint(
            model_name="assignment",
            constraint=models.UniqueConstraint(fields=("task", "member"), name="one_assignment"),
        ),
        migrations.AddConstraint(
            model_name="unblinding",
            constraint=models.UniqueConstraint(fields=("study", "user"), name="one_unblinding"),
        ),
    ]
