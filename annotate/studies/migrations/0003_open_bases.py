from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("studies", "0002_exclusions_and_history"),
    ]

    operations = [
        migrations.AlterField(
            model_name="adjudicatedpattern",
            name="basis",
            field=models.CharField(blank=True, max_length=40),
        ),
        migrations.AlterField(
            model_name="pattern",
            name="basis",
            field=models.CharField(blank=True, max_length=40),
        ),
    ]
