"""Refusing rows that a database would take, but that would break a page or falsify a figure."""

import math
from functools import cache
from typing import Annotated, Any

from django.db.models import Count, F, Field, JSONField, Max, Q
from pydantic import Field as Limits
from pydantic import TypeAdapter
from typing_extensions import TypedDict

from annotate.questions import read_responses
from annotate.rating.models import ModelAnswer
from annotate.runs.models import Key
from annotate.scheme import Kind, Scheme
from annotate.studies import models as studies
from annotate.studies.models import Study
from annotate.studies.patterns import check_patterns
from annotate.studies.scheme_reading import read_scheme
from mining.errors import UserError
from mining.storable import checked_json, checked_text

_Ranks = list[Annotated[int, Limits(ge=0)]]


class _Pattern(TypedDict):
    description: str
    kind: Kind
    basis: str
    ranks: _Ranks


_JSON_SHAPES: dict[str, Any] = {
    "aids": list[str],
    "answer": list[_Pattern],
    "basis_rule": dict[str, Kind],
    "bases": list[dict[str, str]],
    "changes": dict[str, tuple[Any, Any]],
    "checks_passed": list[bool],
    "chosen": list[bool],
    "coefficients": list[float],
    "corpus_options": dict[str, Any],
    "endings": list[tuple[int, bool] | tuple[int, bool, str]],
    "flags": list[str],
    "header": dict[str, Any],
    "keys": list[tuple[int, int] | tuple[int, int, Annotated[int, Limits(ge=1)]]],
    "offsets": list[Annotated[list[int], Limits(min_length=2, max_length=2)]],
    "options": dict[str, Any],
    "origins": list[studies.Verification.Origin],
    "prefixes": list[str],
    "questions": list[dict[str, Any]],
    "ranks": _Ranks,
    "responses": dict[str, int | str],
    "screening_scores": list[float],
    "token_ids": list[int],
    "truth": list[bool],
}


@cache
def _shape(name: str) -> TypeAdapter[Any]:
    return TypeAdapter(_JSON_SHAPES.get(name, Any))


def checked(field: "Field[Any, Any]", value: Any) -> Any:
    """The value as the field holds it. Raises ValueError, TypeError or ValidationError."""
    if value is None:
        if not field.null:
            raise ValueError("it is missing")
        return None
    if isinstance(field, JSONField):
        _shape(field.name).validate_json(checked_json(value), strict=True)
        return value
    value = field.to_python(value)
    if isinstance(value, str):
        checked_text(value)
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError("it is not finite")
    if field.choices:
        field.validate(value, None)
    field.run_validators(value)
    return value


def inconsistency(study: Study) -> str | None:
    """What is wrong between the rows of a study that has been written but not committed."""
    if problem := _unsound_scheme(study):
        return problem
    try:
        scheme = study.scheme
    except UserError:
        return "its basis rule is empty, or names an unknown basis"
    if problem := _stray_response(study, scheme):
        return problem
    if not study.guidelines.exists():
        return "it has no guideline"
    if study.tasks.filter(
        Q(key=None, practice=None) | Q(key__isnull=False, practice__isnull=False)
    ).exists():
        return "a task is not either a key or a practice key"
    keys = Key.objects.filter(run__in=study.runs)
    if keys.filter(Q(index=None, decoy="") | Q(layer__gte=F("run__layers"))).exists():
        return "a key lies outside its model"
    named = (key for added in study.events.values_list("keys", flat=True) for key in added)
    if any(source >= len(study.runs) for key in named for source in key[2:]):
        return "its history names a source that it does not have"
    stored = keys.filter(tasks__study=study).annotate(
        n=Count("triggers"), top=Max("triggers__rank")
    )
    if stored.filter(Q(n__lt=F("size")) | Q(n__lte=F("top"))).exists():
        return "a key lacks some of its triggers"
    return (
        _stray_pattern(study, scheme)
        or _uneven_verification(study)
        or _stray_exclusion(study)
        or _stray_model_answer(study, scheme)
    )


def _unsound_scheme(study: Study) -> str | None:
    stored = {name: getattr(study, name) for name in ("asks_patterns", "bases", "questions")}
    stored = {name: value for name, value in stored.items() if value is not None}
    try:
        scheme = read_scheme(stored)
    except UserError as error:
        return f"its scheme cannot be read ({error})"
    if scheme.as_data() | stored != scheme.as_data():
        return "its scheme is not as Keylore writes one"
    if (study.bases is not None or not study.asks_patterns) and study.basis_rule != scheme.rule:
        return "its basis rule is not that of its bases"
    return None


def _stray_response(study: Study, scheme: Scheme) -> str | None:
    answers = studies.Annotation.objects.filter(assignment__task__study=study)
    if not scheme.asks_patterns and answers.filter(patterns__isnull=False).exists():
        return "it has patterns, and asks for none"
    for responses in answers.values_list("responses", flat=True).iterator(5000):
        try:
            read_responses(scheme.questions, responses)
        except UserError:
            return "a response does not fit its question"
    return None


def _stray_exclusion(study: Study) -> str | None:
    standing = study.exclusions.filter(undone_at=None)
    for name, rows in (("member", study.members), ("task", study.tasks)):
        recorded = set(standing.values_list(name, flat=True)) - {None}
        if recorded != set(rows.filter(excluded=True).values_list("id", flat=True)):
            return "its exclusions are not those of the raters and keys marked as excluded"
    if study.exclusions.filter(task__isnull=False, task__key__index=None).exists():
        return "a decoy or a practice key is excluded"
    return None


def _stray_pattern(study: Study, scheme: Scheme) -> str | None:
    tasks = study.tasks.values_list("id", "key__size", "practice__prefixes")
    sizes = {task: len(prefixes or ()) if size is None else size for task, size, prefixes in tasks}
    for model, path in (
        (studies.Pattern, "annotation__assignment__task"),
        (studies.AdjudicatedPattern, "adjudication__task"),
    ):
        patterns = model._base_manager.filter(**{f"{path}__study": study})
        if patterns.exclude(basis__in=["", *scheme.rule]).exists():
            return "a pattern has a basis that the basis rule does not cover"
        for task, ranks in patterns.values_list(path, "ranks").iterator(5000):
            if not ranks or max(ranks) >= sizes[task] or len(set(ranks)) < len(ranks):
                return "a pattern covers a prefix that its key does not have"
    return None


def _stray_model_answer(study: Study, scheme: Scheme) -> str | None:
    rows = ModelAnswer.objects.filter(member__study=study)
    if rows.filter(drawn=True, key__index=None).exists():
        return "a decoy is among a model’s further keys"
    found = rows.values_list("state", "job", "answer", "responses", "key__size").iterator(5000)
    for state, job, answer, responses, size in found:
        if (state == ModelAnswer.State.ANSWERED) != (answer is not None and job is not None):
            return "a model’s answer is not in the state that it gives"
        try:
            tidy = check_patterns(answer or [], size, scheme.rule)
            read_responses(scheme.questions, responses)
        except UserError as error:
            return f"a model’s answer is not valid ({error})"
        if [pattern._asdict() for pattern in tidy] != (answer or []):
            return "a model’s answer is not as Keylore writes one"
    return None


def _uneven_verification(study: Study) -> str | None:
    rounds = studies.Verification.objects.filter(member__study=study)
    for *lists, origins in rounds.values_list("prefixes", "truth", "chosen", "origins").iterator(
        2000
    ):
        if len({len(each or ()) for each in lists}) > 1:
            return "a verification does not judge each of its prefixes"
        if origins and [origin in studies.Verification.OWN for origin in origins] != lists[1]:
            return "a verification’s prefixes are not from where it says"
    return None
