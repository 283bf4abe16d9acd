"""Paging, for the API and for pages."""

from typing import Any

from django import forms
from django.contrib import messages
from django.core.paginator import Page, Paginator
from django.http import HttpRequest
from rest_framework.pagination import PageNumberPagination
from rest_framework.request import Request

from annotate.web.forms import option

_POSITIVE = forms.IntegerField(required=False, min_value=1)


class ApiPages(PageNumberPagination):
    page_size = 100
    page_size_query_param = "page_size"
    max_page_size = 1000

    def get_page_size(self, request: Request) -> int | None:
        option(request, "page_size", _POSITIVE)
        return super().get_page_size(request)


def page_of(request: HttpRequest, items: Any, size: int = 50) -> "Page[Any]":
    """The requested page of a queryset or list, for `web/pages.html`."""
    asked = option(request, "page", _POSITIVE) or 1
    page = Paginator(items, size).get_page(asked)
    # Not refused, since a list can shrink under its reader.
    if page.number != asked:
        messages.info(request, f"The list has no page {asked:,}, so this is its last.")
    return page
