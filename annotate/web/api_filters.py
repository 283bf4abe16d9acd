"""Filtering the API's lists."""

from typing import Any

from django_filters.rest_framework import BooleanFilter, DjangoFilterBackend

from annotate.web.forms import Flag


class Filters(DjangoFilterBackend):  # type: ignore[misc]
    """django-filter takes any word but true or false for "do not filter"."""

    def get_filterset(self, request: Any, queryset: Any, view: Any) -> Any:
        filterset = super().get_filterset(request, queryset, view)
        for name, each in filterset.filters.items() if filterset else ():
            if isinstance(each, BooleanFilter):
                filterset.form.fields[name] = Flag(absent=None)
        return filterset
