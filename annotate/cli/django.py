"""Starting Django, for the commands that need the database."""

import gc
import os


def setup(*, migrate: bool = False) -> None:
    import django
    from django.apps import apps

    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "annotate.settings")
    # Rows are millions of objects with no cycles. At Python's 700, an export takes a sixth longer.
    gc.set_threshold(50_000)
    # A second time would configure logging again, which closes other libraries' handlers.
    if not apps.ready:
        django.setup()
    if migrate:
        from django.core.management import call_command

        call_command("migrate", interactive=False, verbosity=0)
