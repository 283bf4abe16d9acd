"""Whoever has verified a key is not handed it in another study either."""

from typing import Any

from django.db import migrations
from django.db.models import Q


def withhold(apps: Any, schema_editor: Any) -> None:
    tasks, verifications, withheld = (
        apps.get_model("studies", name)._base_manager
        for name in ("Task", "Verification", "WithheldTask")
    )
    for verification in verifications.select_related("member", "annotation__assignment__task__key"):
        task, user = verification.annotation.assignment.task, verification.member.user_id
        key, run = task.key, task.key.run
        twins = tasks.filter(
            Q(key__run__weights=run.weights) | Q(key__run__model=run.model),
            key__run__sign=run.sign,
            key__layer=key.layer,
            key__index=key.index,
        )
        for twin in twins.exclude(pk=task.pk).exclude(assignments__member__user=user):
            withheld.get_or_create(task=twin, user_id=user)


class Migration(migrations.Migration):
    dependencies = [("studies", "0006_exposure"), ("runs", "0005_fill_key_spaces")]

    operations = [migrations.RunPython(withhold, migrations.RunPython.noop)]
