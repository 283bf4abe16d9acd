"""Naming a key, and asking for its source, where a study may have several."""

from collections.abc import Sequence

from django import forms

from annotate.studies.models import Study


def key_name(study: Study, run_id: int | None, key: Sequence[int]) -> str:
    """Such as “Key 9:652”. The source is added where the kind of unit does not tell it."""
    run, source = study.source(run_id)
    name = f"{run.unit_name.capitalize()} {key[0]}:{key[1]}"
    alike = sum(other.unit_name == run.unit_name for other in study.runs)
    return name if alike == 1 else f"{name} ({source})"


def offer_sources(form: forms.Form, study: Study, blank: str = "") -> None:
    """Start a mixed study's form with a `run` field. With a `blank` label, it is optional."""
    if study.is_mixed:
        form.fields["run"] = forms.TypedChoiceField(
            label="Source",
            choices=[("", blank or "Choose one"), *((run.pk, name) for run, name in study.sources)],
            coerce=int,
            empty_value=None,
            required=not blank,
        )
        form.order_fields(["run"])
