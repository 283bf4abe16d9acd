from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("studies", "0003_open_bases"),
    ]

    operations = [
        migrations.AddField(
            model_name="annotation",
            name="shown_coefficients",
            field=models.BooleanField(null=True),
        ),
        migrations.AddField(
            model_name="annotation",
            name="shown_next_tokens",
            field=models.BooleanField(null=True),
        ),
        migrations.AddField(
            model_name="assignment",
            name="shown_coefficients",
            field=models.BooleanField(null=True),
        ),
        migrations.AddField(
            model_name="assignment",
            name="shown_next_tokens",
            field=models.BooleanField(null=True),
        ),
        migrations.AddField(
            model_name="task",
            name="hand_picked",
            field=models.BooleanField(null=True),
        ),
    ]
