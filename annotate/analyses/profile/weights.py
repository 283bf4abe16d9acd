"""Which model a profile is of. Two revisions of one name are different models."""

from dataclasses import dataclass

from django.db.models import Max, QuerySet

from annotate.runs.models import Job
from mining.errors import UserError


@dataclass(frozen=True)
class Weights:
    model: str
    revision: str
    layers: int
    label: str
    """As short as tells it from every other model here."""

    @property
    def key(self) -> str:
        return f"{self.model}@{self.revision}" if self.revision else self.model

    def jobs(self) -> QuerySet[Job]:
        """The newest first."""
        return Job.objects.filter(model=self.model, revision=self.revision, archived=False)


def known_weights() -> list[Weights]:
    """Every model that has a job, the most recently used first."""
    grouped = Job.objects.filter(archived=False).values_list("model", "revision")
    rows = list(grouped.annotate(depth=Max("layers"), newest=Max("id")).order_by("-newest"))
    names = [_names(model, revision) for model, revision, *_ in rows]
    return [
        Weights(
            model,
            revision,
            depth,
            label=next((n for n in own if sum(n in other for other in names) == 1), own[-1]),
        )
        for (model, revision, depth, _), own in zip(rows, names, strict=True)
    ]


def find_weights(key: str, known: list[Weights]) -> Weights:
    """A name without `@revision` means the revision that was used last."""
    named = [one for one in known if key == one.key] or [one for one in known if key == one.model]
    if not named:
        raise UserError(f"No run or analysis is of the model “{key:.200}”.")
    return named[0]


def _names(model: str, revision: str) -> list[str]:
    short = model.rstrip("/").rpartition("/")[2]
    dated = [f"{short} @ {revision[:7]}", f"{model} @ {revision}"] if revision else []
    return [short, model, *dated]
