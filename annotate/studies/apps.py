from typing import Any

from django.apps import AppConfig


class StudiesConfig(AppConfig):
    name = "annotate.studies"

    def ready(self) -> None:
        from annotate.runs.signals import model_questioned

        model_questioned.connect(_guard_probe)


def _guard_probe(user: Any, job: Any, **_: Any) -> None:
    """A probe can find the layer that a prefix triggers, so it is as telling as the explorer."""
    from annotate.studies.blinding import see_run

    see_run(user, job)
