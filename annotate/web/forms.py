"""How forms are drawn, and how a refused action lands on its form."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from django import forms
from django.forms import BaseForm
from django.forms.renderers import TemplatesSetting
from django.http import HttpRequest, QueryDict
from rest_framework.relations import ManyRelatedField, RelatedField

from mining.errors import UserError


class Flag(forms.Field):
    """Yes or no in an address. Django's checkbox reads `no` and `0` as yes."""

    _WORDS = dict.fromkeys(("true", "1", "yes", "on"), True) | dict.fromkeys(
        ("false", "0", "no", "off"), False
    )

    def __init__(self, absent: bool | None = False, **options: Any) -> None:
        super().__init__(required=False, **options)
        self.absent = absent

    def to_python(self, value: Any) -> bool | None:
        if value in self.empty_values:
            return self.absent
        if (word := str(value).lower()) not in self._WORDS:
            raise forms.ValidationError(f"“{value:.60}” is neither true nor false.")
        return self._WORDS[word]


class _BoundField(forms.BoundField):
    @property
    def unoffered(self) -> str:
        """What a link filled in, if it is no choice: the browser would show the first instead."""
        asked = self.form.initial.get(self.name)
        if self.form.is_bound or not isinstance(self.field, forms.ChoiceField):
            return ""
        if not asked or not isinstance(asked, str):
            return ""
        try:
            self.field.clean(asked)
        except forms.ValidationError:
            return asked
        return ""


class Renderer(TemplatesSetting):
    bound_field_class = _BoundField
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


def offered(field: Any) -> str:
    """A sentence on what a form's or a serializer's field takes, if that is a few fixed words."""
    if isinstance(field, forms.ModelChoiceField | RelatedField | ManyRelatedField):
        return ""
    words = [str(word) for word in dict(getattr(field, "choices", ())) if word != ""]
    return f" Choose from {', '.join(words)}." if 0 < len(words) <= 20 else ""


def valid_data(form: BaseForm) -> dict[str, Any]:
    """The data of a small form that has no page of its own to show errors on."""
    if not form.is_valid():
        problems = (
            f"{field.label}: {error}{offered(field.field)}"
            for field in form
            for error in field.errors
        )
        raise UserError(" ".join([*map(str, form.non_field_errors()), *problems]))
    return form.cleaned_data


def option(request: HttpRequest, name: str, field: forms.Field) -> Any:
    """One option from a page's address. A value that `field` rejects is refused."""
    try:
        return field.clean(request.GET.get(name))
    except forms.ValidationError as error:
        raise UserError(f"{name}: {' '.join(error.messages)}") from error


def one_of(request: HttpRequest, name: str, choices: Sequence[str]) -> str:
    """The first choice, unless the page's address names another."""
    if (asked := request.GET.get(name) or choices[0]) not in choices:
        raise UserError(f"There is no {name} “{asked:.60}”. Choose from {', '.join(choices)}.")
    return asked
