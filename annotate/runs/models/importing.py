"""Keeping a job or a study out of sight while its rows are still being imported."""

from typing import TypeVar

from django.db import models

_Model = TypeVar("_Model", bound=models.Model)


class WholeOnly(models.Manager[_Model]):
    """Leaves out rows with `importing` set. The import itself goes through `_base_manager`."""

    def get_queryset(self) -> models.QuerySet[_Model]:
        return super().get_queryset().filter(importing=False)
