"""The search form, which the API reads too."""

from django import forms

from annotate.explorer.search import Labelled, Order
from annotate.scheme import KIND_CHOICES


class SearchForm(forms.Form):
    """Its fields are those of `search.Search`."""

    text = forms.CharField(label="Trigger contains", max_length=200, required=False)
    promotes = forms.CharField(label="Promotes the token", max_length=200, required=False)
    description = forms.CharField(label="Pattern mentions", max_length=200, required=False)
    layer = forms.IntegerField(min_value=0, max_value=9999, required=False)
    kind = forms.ChoiceField(choices=[("", "Any"), *KIND_CHOICES], required=False)
    labels = forms.ChoiceField(choices=[("", "Any"), *Labelled.choices], required=False)
    order = forms.ChoiceField(choices=[("", "Default"), *Order.choices], required=False)
