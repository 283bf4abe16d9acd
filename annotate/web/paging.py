"""Paging, for the API and for pages."""

from typing import Any

from django.core.paginator import Page, Paginator
from django.http import HttpRequest
from rest_framework.pagination import PageNumberPagination


class ApiPages(PageNumberPagination):
    page_size = 100
    page_size_query_param = "page_size"
    max_page_size = 1000


def page_of(request: HttpRequest, items: Any, size: int = 50) -> "Page[Any]":
    """The requested page of a queryset or list, for `web/pages.html`."""
    return Paginator(items, size).get_page(request.GET.get("page"))
