import django.core.validators
import django.db.models.deletion
import django.db.models.functions.text
import django.utils.timezone
from django.db import migrations, models

import annotate.crowd.models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("studies", "0010_verification_origins"),
    ]

    operations = [
        migrations.CreateModel(
            name="StudyLink",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("secret", models.CharField(blank=True, editable=False, max_length=64)),
                (
                    "name",
                    models.CharField(
                        default="Crowd", help_text="Participants never see it.", max_length=100
                    ),
                ),
                (
                    "places",
                    models.PositiveIntegerField(
                        help_text="Those who decline or fail give theirs back.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(10000),
                        ],
                    ),
                ),
                (
                    "expires_at",
                    models.DateTimeField(
                        default=annotate.crowd.models.in_a_week,
                        help_text="Those who have begun by then can finish.",
                        verbose_name="expires",
                    ),
                ),
                (
                    "idle_minutes",
                    models.PositiveIntegerField(
                        default=60,
                        help_text="After so long with no work, a newcomer may take it if no other is free.",
                        validators=[
                            django.core.validators.MinValueValidator(30),
                            django.core.validators.MaxValueValidator(100000),
                        ],
                        verbose_name="minutes that a place is kept",
                    ),
                ),
                (
                    "id_parameter",
                    models.CharField(
                        blank=True,
                        default="PROLIFIC_PID",
                        help_text="Each id gets one place. Leave it empty if people come with no id.",
                        max_length=40,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^[A-Za-z0-9_-]+\\Z", "Use letters, digits, - and _."
                            )
                        ],
                        verbose_name="name of the id in the address",
                    ),
                ),
                (
                    "consent",
                    models.TextField(
                        help_text="Markdown. Say who you are, what is kept, and how to have it erased.",
                        max_length=20000,
                        verbose_name="consent text",
                    ),
                ),
                (
                    "keys",
                    models.PositiveSmallIntegerField(
                        default=10,
                        help_text="Decoys count among them. Skipped keys do not.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(1000),
                        ],
                        verbose_name="keys for each person",
                    ),
                ),
                (
                    "pass_mark",
                    models.FloatField(
                        blank=True,
                        help_text="The share of practice rows, or of screening questions, to get right in one of two tries, such as 0.6. Leave it empty for no screening.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(0.01),
                            django.core.validators.MaxValueValidator(1),
                        ],
                    ),
                ),
                (
                    "quiz",
                    models.TextField(
                        blank=True,
                        help_text="They screen in place of practice keys. Write each question on a line, and under it each choice: the right one after *, the others after -.",
                        max_length=10000,
                        verbose_name="screening questions",
                    ),
                ),
                (
                    "checks",
                    models.PositiveSmallIntegerField(
                        default=0,
                        help_text="Between keys, a question that says which answer to choose.",
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(10),
                        ],
                        verbose_name="attention checks",
                    ),
                ),
                (
                    "checks_to_fail",
                    models.PositiveSmallIntegerField(
                        default=2,
                        help_text="Fewer are only flagged.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(10),
                        ],
                        verbose_name="failed checks that end the work",
                    ),
                ),
                (
                    "completion_code",
                    models.CharField(
                        default=annotate.crowd.models.new_code,
                        max_length=64,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^[A-Za-z0-9][\\w-]*\\Z", "Use letters, digits, - and _."
                            )
                        ],
                        verbose_name="code for finishing",
                    ),
                ),
                (
                    "declined_code",
                    models.CharField(
                        default=annotate.crowd.models.new_code,
                        max_length=64,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^[A-Za-z0-9][\\w-]*\\Z", "Use letters, digits, - and _."
                            )
                        ],
                        verbose_name="code for declining",
                    ),
                ),
                (
                    "screened_out_code",
                    models.CharField(
                        default=annotate.crowd.models.new_code,
                        max_length=64,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^[A-Za-z0-9][\\w-]*\\Z", "Use letters, digits, - and _."
                            )
                        ],
                        verbose_name="code for failing the screening",
                    ),
                ),
                (
                    "failed_checks_code",
                    models.CharField(
                        default=annotate.crowd.models.new_code,
                        max_length=64,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^[A-Za-z0-9][\\w-]*\\Z", "Use letters, digits, - and _."
                            )
                        ],
                        verbose_name="code for failing attention checks",
                    ),
                ),
                (
                    "redirect_url",
                    models.CharField(
                        blank=True,
                        help_text="Optional, with {code} for their code: https://app.prolific.com/submissions/complete?cc={code}",
                        max_length=1000,
                        verbose_name="where to send people at the end",
                    ),
                ),
                (
                    "created_at",
                    models.DateTimeField(default=django.utils.timezone.now, editable=False),
                ),
                ("withdrawn_at", models.DateTimeField(editable=False, null=True)),
                (
                    "study",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="links",
                        to="studies.study",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Participant",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("consented", models.BooleanField()),
                ("place", models.PositiveIntegerField(null=True)),
                (
                    "stage",
                    models.CharField(
                        choices=[
                            ("guideline", "Reading the guideline"),
                            ("quiz", "At the screening questions"),
                            ("practice", "Practising"),
                            ("retry", "Has a second try"),
                            ("ready", "About to label"),
                            ("keys", "Labelling"),
                            ("check", "At an attention check"),
                            ("no_key", "Waiting for a key"),
                            ("finished", "Finished"),
                            ("declined", "Declined"),
                            ("screened_out", "Failed the screening"),
                            ("failed_checks", "Failed attention checks"),
                            ("walked_away", "Walked away"),
                            ("erased", "Erased"),
                        ],
                        max_length=16,
                    ),
                ),
                ("screening_scores", models.JSONField(default=list)),
                ("checks_passed", models.JSONField(default=list)),
                ("joined_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("active_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("ended_at", models.DateTimeField(null=True)),
                ("erased_answers", models.PositiveIntegerField(default=0)),
                ("erased_after_results", models.BooleanField(default=False)),
                (
                    "member",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="participant",
                        to="studies.member",
                    ),
                ),
                (
                    "link",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="participants",
                        to="crowd.studylink",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Identity",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("external_id", models.CharField(blank=True, max_length=100)),
                ("return_digest", models.CharField(max_length=64, unique=True)),
                (
                    "study",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="studies.study",
                    ),
                ),
                (
                    "participant",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="identity",
                        to="crowd.participant",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "identities",
                "constraints": [
                    models.UniqueConstraint(
                        models.F("study"),
                        django.db.models.functions.text.Lower("external_id"),
                        condition=models.Q(("external_id", ""), _negated=True),
                        name="one_id_a_study",
                    )
                ],
            },
        ),
        migrations.AddConstraint(
            model_name="studylink",
            constraint=models.UniqueConstraint(
                condition=models.Q(("secret", ""), _negated=True),
                fields=("secret",),
                name="own_secret",
            ),
        ),
        migrations.AddConstraint(
            model_name="participant",
            constraint=models.UniqueConstraint(fields=("link", "place"), name="one_to_a_place"),
        ),
    ]
