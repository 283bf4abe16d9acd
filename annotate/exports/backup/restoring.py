"""Restoring a backup into an installation that holds nothing yet."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from django.conf import settings
from django.core.management import call_command
from django.core.management.color import no_style
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.models import Model

from annotate.exports.backup import layout
from annotate.exports.meter import Progress
from annotate.exports.packages import Damaged, PackageReader, read_package
from annotate.runs.models import Job, Step
from annotate.storage import files
from mining.errors import UserError
from mining.files import atomic_path


def restore_backup(path: Path, progress: Progress | None = None) -> list[str]:
    """Restore it, and return what the operator should know."""
    with read_package(
        path, path.name, layout.FORMAT, layout.VERSION, trusted=True, progress=progress
    ) as package:
        migrations = _migrations(package)
        stored = _stored_files(package)
        _require_empty(migrations)
        _migrate(migrations)
        # The rows come last, in one transaction: until it commits, restoring can be tried again.
        for member, target in stored.items():
            with atomic_path(target) as scratch:
                package.copy(member, scratch)
        notes = _restore_secret(package)
        _restore_rows(package, layout.models_after(migrations))
    call_command("migrate", interactive=False, verbosity=0)
    return [f"Restored the backup of {package.manifest['created_at']}.", *notes, *_stop_jobs()]


def _migrations(package: PackageReader) -> set[layout.Migration]:
    migrations = {(app, name) for app, name in package.manifest["migrations"]}
    if migrations - set(MigrationLoader(connection).graph.nodes):
        raise UserError(
            f"{package.name} was made by a newer Keylore ({package.manifest['keylore']}). "
            "Upgrade this one first."
        )
    return migrations


def _stored_files(package: PackageReader) -> dict[str, Path]:
    store = files.path_of("")
    members = [member for member in package.members if member.startswith(layout.FILES)]
    targets = {member: store / member.removeprefix(layout.FILES) for member in members}
    for member, target in targets.items():
        if store.resolve() not in target.resolve().parents:
            raise Damaged(package.name, f"{member} lies outside the file store")
    return targets


def _require_empty(migrations: set[layout.Migration]) -> None:
    applied = layout.applied_migrations()
    models = layout.models_after(applied) if applied else []
    if applied - migrations or any(model._base_manager.exists() for model in models):
        raise UserError(
            "This installation's database is in use, and restoring never overwrites one. Point "
            "KEYLORE_HOME at a new folder, or DATABASE_URL at a new database, and restore there "
            "before starting the server."
        )


def _migrate(migrations: set[layout.Migration]) -> None:
    # A target means "this app, no further", so only each app's last is one.
    last = dict(sorted(migrations))
    MigrationExecutor(connection).migrate(list(last.items()))


def _restore_secret(package: PackageReader) -> list[str]:
    with package.open(layout.SECRET) as member:
        secret = member.read().decode()
    with atomic_path(settings.KEYLORE_HOME / "secret_key") as scratch:
        scratch.touch(mode=0o600)
        scratch.write_text(secret, encoding="utf-8")
    if os.environ.get("KEYLORE_SECRET_KEY", "") not in ("", secret):
        return ["KEYLORE_SECRET_KEY differs from the backup's key, so everyone must sign in again."]
    return []


@transaction.atomic
def _restore_rows(package: PackageReader, models: list[type[Model]]) -> None:
    # Both engines check foreign keys at the commit, so tables may come in any order.
    for model in models:
        rows = _instances(package, model)
        while batch := list(islice(rows, 2000)):
            model._base_manager.bulk_create(batch)
    with connection.cursor() as cursor:
        for statement in connection.ops.sequence_reset_sql(no_style(), models):
            cursor.execute(statement)


def _instances(package: PackageReader, model: type[Model]) -> Iterator[Model]:
    # These models are our own copies, and their times must be the backup's, not now.
    for field in model._meta.concrete_fields:
        vars(field).update(auto_now=False, auto_now_add=False)
    return (model(**row) for row in package.rows(layout.member_for(model)))


@transaction.atomic
def _stop_jobs() -> list[str]:
    """Their shards are not in a backup, so unfinished jobs can only start from the beginning."""
    Step.objects.exclude(job__state=Job.State.DONE).delete()
    active = Job.objects.filter(state__in=Job.ACTIVE)
    notes = [f"“{job}” was unfinished. Start it again from its page." for job in active]
    active.update(state=Job.State.CANCELLED, started_at=None)
    return notes
