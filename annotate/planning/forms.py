"""What the planner's pages and routes are asked."""

from collections.abc import Mapping
from typing import Any

from django import forms
from django.http import QueryDict
from rest_framework import serializers

from annotate.reports.selection import SourceQuerySerializer
from annotate.runs.models import Job, Run
from annotate.runs.option_fields import filled_in, form_fields, serializer_fields
from annotate.stats.assumptions import MOST_KEYS, MOST_LAYERS, Assumptions, Overlap
from annotate.studies.forms import KeysForm, SettingsForm
from annotate.studies.models import Study
from annotate.web.forms import Flag
from mining.options import parse_options

_OVERLAP = list(Overlap.__annotations__)
_OF_THE_TREND = ("effect", "spread", "target_power")
_READY = Run.objects.filter(state=Job.State.DONE)


class AssumptionsForm(forms.Form):
    """A field that is left empty shows, in grey, the value that stands for it."""

    def __init__(
        self, data: QueryDict | None = None, *, asks_patterns: bool = True, **options: Any
    ) -> None:
        super().__init__(data, **options)
        self.fields |= form_fields(Assumptions)
        for name in () if asks_patterns else _OF_THE_TREND:
            del self.fields[name]
        self.show(Assumptions())

    def show(self, assumed: Assumptions) -> None:
        for name in vars(assumed).keys() & self.fields.keys():
            value = getattr(assumed, name)
            self.fields[name].initial = None
            self.fields[name].widget.attrs["placeholder"] = f"{round(value, 2):g}" if value else ""


class DraftForm(AssumptionsForm, KeysForm):
    """The part of the form for a new study that decides its size."""

    run = forms.ModelChoiceField(_READY)
    other_runs = forms.ModelMultipleChoiceField(_READY, required=False)
    asks_patterns = Flag(absent=True)

    def __init__(self, data: QueryDict) -> None:
        super().__init__(data)
        self.fields |= {name: SettingsForm().fields[name] for name in _OVERLAP}

    def study(self) -> Study:
        data = self.cleaned_data
        study = Study(**{name: data[name] for name in ("run", "asks_patterns", *_OVERLAP)})
        study.runs = list(dict.fromkeys([data["run"], *data["other_runs"]]))
        return study


class PlanQuerySerializer(serializers.Serializer[Any]):
    layers = serializers.IntegerField(min_value=1, max_value=MOST_LAYERS)
    keys_per_layer = serializers.IntegerField(min_value=1, max_value=MOST_KEYS)

    def get_fields(self) -> dict[str, Any]:
        return super().get_fields() | serializer_fields(Assumptions) | serializer_fields(Overlap)


class StudyPlanQuerySerializer(SourceQuerySerializer):
    def get_fields(self) -> dict[str, Any]:
        return super().get_fields() | serializer_fields(Assumptions)


def assumptions_in(data: Mapping[str, Any]) -> dict[str, Any]:
    """Those that are given. They are checked again, since NaN passes a serializer's limits."""
    given = filled_in(Assumptions, data)
    parse_options(Assumptions, given)
    return given
