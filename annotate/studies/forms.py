"""The forms for making and changing a study."""

import re
from typing import Any, ClassVar

from django import forms
from django.db.models import Exists, OuterRef, QuerySet

from annotate.accounts.models import User
from annotate.runs.models import Run
from annotate.scheme import KIND_CHOICES, Scheme
from annotate.studies.blinding import seen_by
from annotate.studies.designs import Design
from annotate.studies.models import Study
from annotate.studies.models.study import PATTERN_SETTINGS, SECTIONS, SETTINGS
from annotate.studies.sampling import DEFAULT_PER_LAYER, MOST_TAKEN_WHOLE


class Percentage(forms.FloatField):
    """A share that is typed and shown in per cent."""

    def prepare_value(self, value: Any) -> Any:
        return f"{value * 100:g}" if isinstance(value, float) else value

    def clean(self, value: Any) -> float:
        return float(super().clean(value)) / 100


def _percentage(name: str, label: str, most: int) -> Percentage:
    field: Any = Study._meta.get_field(name)
    return Percentage(
        label=f"{label} (%)",
        min_value=0,
        max_value=most,
        initial=field.default,
        help_text=field.help_text,
    )


class SettingsForm(forms.ModelForm):  # type: ignore[type-arg]
    overlap_share = _percentage("overlap_share", "Overlap", 100)
    decoy_share = _percentage("decoy_share", "Decoys", 50)

    class Meta:
        model = Study
        fields: ClassVar[list[str]] = ["name", *SETTINGS]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name in () if self.instance.asks_patterns else PATTERN_SETTINGS:
            del self.fields[name]

    def sections(self) -> list[tuple[str, list[forms.BoundField]]]:
        return [
            (title, [self[name] for name in names if name in self.fields])
            for title, names in SECTIONS.items()
        ]


class KeysForm(forms.Form):
    keys_per_layer = forms.IntegerField(
        label="Keys from each layer",
        min_value=1,
        required=False,
        help_text=f"A random sample. Left empty, it takes every key, or {DEFAULT_PER_LAYER} a "
        f"layer from a run that has over {MOST_TAKEN_WHOLE}. Dead keys are left out.",
    )
    layers = forms.CharField(
        required=False, help_text="Such as 0-3, 11. Layers count from 0. Left empty, all of them."
    )
    keys = forms.CharField(
        label="Or these keys",
        required=False,
        help_text="Layer and index, such as 0:12, 9:652, in place of a sample.",
    )

    def clean_layers(self) -> list[int]:
        spans = _read(self.cleaned_data["layers"], r"(\d{1,4})(?:[-–](\d{1,4}))?", "0-3 or 11")
        ends = [sorted((int(first), int(last or first))) for first, last in spans]
        return sorted({layer for first, last in ends for layer in range(first, last + 1)})

    def clean_keys(self) -> list[tuple[int, int]]:
        pairs = _read(self.cleaned_data["keys"], r"(\d{1,9}):(\d{1,9})", "9:652")
        return [(int(layer), int(index)) for layer, index in pairs]


class NewStudyForm(SettingsForm, KeysForm):
    run = forms.ModelChoiceField(Run.objects.none(), empty_label=None)
    other_runs = forms.ModelMultipleChoiceField(
        Run.objects.none(),
        label="Mix with",
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="Other runs on the same corpus, such as a dictionary’s features or another "
        "model. Raters cannot tell which a task is from, and the report compares them. Runs of "
        "one model are sampled in the layers that they share.",
    )
    join = forms.BooleanField(
        label="I will label too",
        required=False,
        help_text="You stay blind, like any rater, until you choose to see the results.",
    )
    seed = forms.IntegerField(
        min_value=0,
        max_value=2**31 - 1,
        required=False,
        help_text="Fixes the sample and the order of work. Left empty, one is drawn and recorded.",
    )

    def __init__(self, *args: Any, runs: QuerySet[Run], start: Design, **kwargs: Any) -> None:
        blank = Study(asks_patterns=start.scheme.asks_patterns, **start.settings)
        super().__init__(*args, instance=blank, **kwargs)
        self.start, self.scheme = start, start.scheme
        if start.keys_per_layer:
            self.initial["keys_per_layer"] = start.keys_per_layer
        for name in ("run", "other_runs"):
            self.fields[name].queryset = runs  # type: ignore[attr-defined]
        self.fields["name"].required = False
        self.fields["name"].help_text = "Raters see it. Left empty, it is the run’s name."
        # The bases of any other design are edited in the study.
        self.ruled = self.scheme.rule if self.scheme.bases == Scheme.shipped().bases else {}
        for name, kind in self.ruled.items():
            self.fields[name] = forms.ChoiceField(
                label=self.scheme.label(name), choices=KIND_CHOICES, initial=kind
            )

    def bases(self) -> list[forms.BoundField]:
        return [self[basis] for basis in self.ruled]

    def arguments(self, creator: User) -> dict[str, Any]:
        """For `create_study`."""
        data = dict(self.cleaned_data)
        data["basis_rule"] = {basis: data.pop(basis) for basis in self.ruled}
        data["other_runs"] = data["other_runs"].order_by("id")
        data["members"] = [creator] if data.pop("join") else []
        if data["seed"] is None:
            del data["seed"]
        return self.start.arguments(data)


class StateForm(forms.Form):
    state = forms.ChoiceField(choices=Study.State.choices)


class _People(forms.ModelMultipleChoiceField):  # type: ignore[type-arg]
    def label_from_instance(self, obj: Any) -> str:
        role = "model rater" if obj.is_model else obj.role
        return f"{obj.username} ({role}{', unblinded' if obj.unblinded else ''})"


class RatersForm(forms.Form):
    users = _People(
        User.objects.none(),
        label="People and model raters",
        widget=forms.CheckboxSelectMultiple,
        error_messages={"required": "Tick at least one."},
    )

    def __init__(self, *args: Any, study: Study) -> None:
        super().__init__(*args)
        rating = study.members.filter(active=True).values("user")
        others = User.objects.filter(is_active=True, is_participant=False).exclude(pk__in=rating)
        unblinded = Exists(seen_by(study).filter(pk=OuterRef("pk")))
        self.candidates = others.annotate(unblinded=unblinded)
        self.fields["users"].queryset = self.candidates  # type: ignore[attr-defined]


class GuidelineForm(forms.Form):
    text = forms.CharField(
        label="Guideline",
        widget=forms.Textarea({"rows": 28, "class": "source"}),
        help_text="Markdown. Saving adds a version, and each answer records the version it was "
        "made under.",
    )
    replaces = forms.IntegerField(required=False, widget=forms.HiddenInput)


def _read(text: str, shape: str, example: str) -> list[tuple[str, ...]]:
    """The groups of each item in a list that commas, semicolons or spaces divide."""
    found = []
    for item in re.findall(r"[^\s,;]+", re.sub(r"\s*([-–:])\s*", r"\1", text)):
        if not (match := re.fullmatch(shape, item)):
            raise forms.ValidationError(f"“{item}” cannot be read. Write it like {example}.")
        found.append(match.groups())
    return found
