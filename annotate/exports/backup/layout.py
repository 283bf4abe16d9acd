"""What a backup holds, and under which names."""

from collections.abc import Iterable

from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.db.models import Model

from mining.errors import UserError

FORMAT, VERSION = "keylore.backup", 1
SECRET = "secret_key"
FILES = "files/"

Migration = tuple[str, str]

# `migrate` fills these afresh, and Keylore gives out no groups or permissions.
_REBUILT = ("auth", "contenttypes")


def models_after(migrations: Iterable[Migration]) -> list[type[Model]]:
    """The models as those migrations left them, which may be older than this code's."""
    apps = MigrationLoader(connection).project_state(sorted(migrations)).apps
    return [
        model
        for model in apps.get_models()
        if not model._meta.proxy and model._meta.app_label not in _REBUILT
    ]


def member_for(model: type[Model]) -> str:
    return f"database/{model._meta.label_lower}.jsonl"


def applied_migrations() -> set[Migration]:
    loader = MigrationLoader(connection)
    latest = dict(sorted(loader.graph.nodes))
    # This code would not know the newer columns, and would leave them out without a word.
    if any(name > latest.get(app, name) for app, name in loader.applied_migrations):
        raise UserError("The database belongs to a newer Keylore. Upgrade this one first.")
    return set(loader.applied_migrations) & set(loader.graph.nodes)
