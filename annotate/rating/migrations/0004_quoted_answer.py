import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("rating", "0003_responses"),
    ]

    operations = [
        migrations.AddField(
            model_name="exchange",
            name="annotation",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="studies.annotation",
            ),
        ),
    ]
