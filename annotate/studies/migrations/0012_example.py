from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("studies", "0011_own_scheme"),
    ]

    operations = [
        migrations.AddField(
            model_name="study",
            name="example",
            field=models.BooleanField(default=False, editable=False),
        ),
    ]
