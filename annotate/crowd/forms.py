"""The form of a study's link."""

from collections.abc import Iterator
from typing import Any

from django import forms

from annotate.crowd.links import SETTINGS, TERMS
from annotate.crowd.models import CODES, StudyLink

_SECTIONS = {
    "Who may come": ["name", "places", "expires_at", "idle_minutes", "id_parameter"],
    "Consent": ["consent"],
    "The work": ["keys", "pass_mark", "quiz", "checks", "checks_to_fail"],
    "The end": [*CODES.values(), "redirect_url"],
}


class LinkForm(forms.ModelForm):  # type: ignore[type-arg]
    class Meta:
        model = StudyLink
        fields = SETTINGS
        widgets = {
            "expires_at": forms.DateTimeInput({"type": "datetime-local"}, "%Y-%m-%dT%H:%M"),
            "consent": forms.Textarea({"rows": 16}),
            "quiz": forms.Textarea({"rows": 4}),
        }

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.terms_fixed = bool(self.instance.pk) and self.instance.participants.exists()
        for name in TERMS:
            self.fields[name].disabled = self.terms_fixed

    def sections(self) -> Iterator[tuple[str, list[forms.BoundField]]]:
        for title, names in _SECTIONS.items():
            yield title, [self[name] for name in names]
