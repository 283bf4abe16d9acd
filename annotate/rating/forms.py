"""The form that names a model rater."""

from typing import Any

from django import forms

from annotate.rating.options import MAX_ENDPOINT, MAX_NAME, Options, Order, checked_endpoint
from annotate.runs.option_fields import filled_in, form_fields
from mining.errors import UserError
from mining.options import parse_options

TRIAL_KEYS = 5
_MAIN = ("endpoint", "model", "keys_per_layer", "token_cap", "verify")


class OrderForm(forms.Form):
    endpoint = forms.CharField(
        max_length=MAX_ENDPOINT,
        help_text="An OpenAI-compatible address that ends in /v1, as the worker reaches it: a "
        "hosted service, vLLM, llama.cpp, Ollama or transformers serve.",
    )
    model = forms.CharField(max_length=MAX_NAME, help_text="As the endpoint names it.")
    name = forms.CharField(
        label="Rater’s name",
        max_length=MAX_NAME,
        required=False,
        help_text="By default the model’s. Under a name that the study knows, only what is left "
        "is asked.",
    )
    verify = forms.BooleanField(
        label="Verify people’s descriptions instead",
        required=False,
        help_text="The model reads a person’s descriptions of a key, and sorts unseen prefixes.",
    )

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.fields |= form_fields(Options)
        self.fields["json_schema"].label = "JSON schema"

    def clean_endpoint(self) -> str:
        try:
            return checked_endpoint(self.cleaned_data["endpoint"])
        except UserError as error:
            raise forms.ValidationError(str(error)) from error

    def main(self) -> list[forms.BoundField]:
        return [self[name] for name in _MAIN]

    def more(self) -> list[forms.BoundField]:
        return [field for field in self if field.name not in _MAIN]

    def order(self, **overruled: Any) -> Order:
        data = self.cleaned_data | overruled
        options = parse_options(Options, filled_in(Options, data))
        return Order(data["endpoint"], data["model"], data["name"], data["verify"], options)
