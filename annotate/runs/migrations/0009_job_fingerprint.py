from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("runs", "0008_trigger_role")]

    operations = [
        migrations.AddField(
            model_name="job",
            name="fingerprint",
            field=models.TextField(db_default="", default="", editable=False),
        ),
    ]
