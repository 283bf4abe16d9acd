"""How forms are drawn, and how a refused action lands on its form."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.forms import BaseForm
from django.forms.renderers import TemplatesSetting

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
