"""What an export or an import may be asked for, on a page."""

from django import forms

from annotate.exports.formats import ALL, FORMATS
from annotate.exports.tables import TABLES
from annotate.web.forms import Flag


class ExportForm(forms.Form):
    format = forms.ChoiceField(choices=[(name, name) for name in FORMATS])
    table = forms.ChoiceField(choices=[(name, name) for name in (*TABLES, ALL)], required=False)
    names = Flag()


class ImportForm(forms.Form):
    file = forms.FileField(help_text="Keylore tells the kind of file from its content.")
    name = forms.CharField(
        max_length=200, required=False, help_text="Optional. What to call it here."
    )
    model = forms.CharField(
        label="Model on this machine",
        max_length=500,
        required=False,
        help_text="Optional, for probes and analyses. A folder or a Hugging Face id, if the model "
        "was somewhere else when the file was made.",
    )
