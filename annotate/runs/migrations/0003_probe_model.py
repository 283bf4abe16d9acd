from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("runs", "0002_steps_workers_and_probes")]

    operations = [
        migrations.AddField(
            model_name="probe",
            name="model",
            field=models.CharField(default="", max_length=4096),
            preserve_default=False,
        ),
    ]
