"""Which model a profile is of. It is known by its weights, whatever it was called."""

from dataclasses import dataclass

from django.db.models import Max, QuerySet

from annotate.runs.models import Job
from mining.errors import UserError


@dataclass(frozen=True)
class Weights:
    id: str
    """The `weights` of its jobs' key space."""
    model: str
    revision: str
    aliases: tuple[str, ...]
    """Every name that it was loaded by. `model` is the latest."""
    layers: int
    label: str
    """As short as tells it from every other model here."""

    @property
    def key(self) -> str:
        return _key(self.model, self.revision)

    def jobs(self) -> QuerySet[Job]:
        """The newest first."""
        return Job.objects.filter(weights=self.id, archived=False)


def known_weights() -> list[Weights]:
    """Every model that has a job, the most recently used first."""
    grouped = Job.objects.filter(archived=False).values_list("weights", "model", "revision")
    newest_first = grouped.annotate(depth=Max("layers"), newest=Max("id")).order_by("-newest")
    used: dict[str, list[tuple[str, str, int]]] = {}
    for weights, model, revision, depth, _ in newest_first:
        used.setdefault(weights, []).append((model, revision, depth))
    names = [_names(*rows[0][:2]) for rows in used.values()]
    return [
        Weights(
            weights,
            *rows[0][:2],
            aliases=tuple(model for model, *_ in rows),
            layers=max(depth for *_, depth in rows),
            label=next((n for n in own if sum(n in other for other in names) == 1), own[-1]),
        )
        for (weights, rows), own in zip(used.items(), names, strict=True)
    ]


def find_weights(key: str, known: list[Weights]) -> Weights:
    """A name without `@revision` means the revision that was used last."""
    pinned = [one for one in known if any(key == _key(n, one.revision) for n in one.aliases)]
    named = pinned or [one for one in known if key in one.aliases]
    if not named:
        raise UserError(f"No run or analysis is of the model “{key:.200}”.")
    return named[0]


def _key(model: str, revision: str) -> str:
    return f"{model}@{revision}" if revision else model


def _names(model: str, revision: str) -> list[str]:
    short = model.rstrip("/").rpartition("/")[2]
    dated = [f"{short} @ {revision[:7]}", f"{model} @ {revision}"] if revision else []
    return [short, model, *dated]
