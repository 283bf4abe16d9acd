"""How forms are drawn, and how a refused action lands on its form."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.forms import BaseForm
from django.forms.renderers import TemplatesSetting
from django.http import HttpRequest, QueryDict

from mining.errors import UserError


class Renderer(TemplatesSetting):
    form_template_name = "web/form.html"
    field_template_name = "web/field.html"


@contextmanager
def errors_on(form: BaseForm, field: str | None = None) -> Iterator[None]:
    """Show a `UserError` from the block on `form`, which keeps what was typed."""
    try:
        yield
    except UserError as error:
        form.add_error(field, str(error))


def posted(request: HttpRequest) -> QueryDict | None:
    """What a form should be bound to: nothing, unless the request is a POST."""
    return request.POST if request.method == "POST" else None


def valid_data(form: BaseForm) -> dict[str, Any]:
    """The data of a small form that has no page of its own to show errors on."""
    if not form.is_valid():
        problems = (f"{field.label}: {error}" for field in form for error in field.errors)
        raise UserError(" ".join([*map(str, form.non_field_errors()), *problems]))
    return form.cleaned_data
