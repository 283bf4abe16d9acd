from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("runs", "0007_record_splitter")]

    operations = [
        migrations.AddField(
            model_name="trigger",
            name="role",
            field=models.CharField(blank=True, db_default="", default="", max_length=16),
        ),
    ]
