"""Finding keys in a run, and summing each up in a row."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

from django.db import models
from django.db.models import F

from annotate.explorer.promotions import promotions_for
from annotate.explorer.records import Records
from annotate.runs.experts import expert_label
from annotate.runs.key_spaces import twin_runs
from annotate.runs.models import Key, Run
from annotate.studies.key_labels import (
    Address,
    Description,
    Labels,
    descriptions,
    labels_of,
)
from annotate.studies.patterns import PatternData
from mining.errors import UserError
from mining.records import Trigger


class Labelled(models.TextChoices):
    LABELLED = "labelled"
    DISPUTED = "disputed"
    ADJUDICATED = "adjudicated"


class Order(models.TextChoices):
    STRONGEST = "strongest", "Strongest first"
    ACTIVE = "active", "Most often active"
    REPETITIVE = "repetitive", "Most repeated last tokens"
    VARIED = "varied", "Fewest repeated last tokens"


@dataclass(frozen=True)
class Search:
    """What is left empty does not narrow the search."""

    layer: int | None = None
    text: str = ""
    promotes: str = ""
    description: str = ""
    kind: str = ""
    labels: str = ""
    order: str = ""


@dataclass(frozen=True)
class Row:
    key: Key
    expert: str
    example: Trigger | None
    """The strongest trigger; in a search by text, the strongest that matches."""
    last_tokens: list[tuple[str, int]]
    """The commonest, with how many triggers each ends."""
    promotes: list[str]
    descriptions: list[Description]
    disputed: bool


def find_keys(run: Run, search: Search) -> Sequence[Address]:
    """Without an order: by layer and index or, in a search by text, the most matches first."""
    keys = Key.objects.filter(run=run, decoy="")
    if search.layer is not None:
        keys = keys.filter(layer=search.layer)
    if search.order:
        strength = F("top_coefficient") * (-1 if run.sign == "negative" else 1)
        order = {
            Order.STRONGEST: strength.desc(nulls_last=True),
            Order.ACTIVE: F("active_share").desc(nulls_last=True),
            Order.REPETITIVE: F("last_token_share").desc(nulls_last=True),
            Order.VARIED: F("last_token_share").asc(nulls_last=True),
        }
        keys = keys.order_by(order[Order(search.order)], "layer", "index")
    # Left as a query where the database can answer alone, so that only one page is fetched.
    found = cast(Sequence[Address], keys.values_list("layer", "index"))

    if search.text:
        # A dead key's triggers are often ties, in corpus order: matches there mean nothing.
        flagged = keys.exclude(flags=[]).values_list("layer", "index", "flags")
        dead = {(layer, index) for layer, index, flags in flagged if "dead" in flags}
        matching = sorted(Records(run).search(search.text), key=dead.__contains__)
        found = _within(found, set(matching)) if search.order else _within(matching, set(found))
    if search.promotes:
        found = _within(found, _promoting(run, search.promotes))
    if search.description or search.kind or search.labels:
        labelled = labels_of(twin_runs(run)).items()
        fitting = {key for key, labels in labelled if any(_fits(one, search) for one in labels)}
        found = _within(found, fitting)
    return found


def rows_for(run: Run, addresses: Sequence[Address], text: str = "") -> list[Row]:
    keys = run.keys.filter(index__in={index for _, index in addresses})
    by_address = {(key.layer, key.index): key for key in keys}
    records, promotions = Records(run), promotions_for(run)
    labels = labels_of(twin_runs(run), set(addresses))
    rows = []
    for address in addresses:
        triggers = records.of(by_address[address], top_only=True).triggers
        matching = (one for one in triggers if text.casefold() in one.prefix.casefold())
        endings = Counter(one.prefix[one.offsets[-1][0] :] for one in triggers)
        rows.append(
            Row(
                key=by_address[address],
                expert=expert_label(run, *address),
                example=next(matching, triggers[0] if triggers else None),
                last_tokens=endings.most_common(3),
                promotes=promotions.of(*address)[:3] if promotions else [],
                descriptions=descriptions(labels.get(address, [])),
                disputed=any(one.disputed for one in labels.get(address, [])),
            )
        )
    return rows


def _within(ordered: Sequence[Address], allowed: set[Address]) -> list[Address]:
    return [address for address in ordered if address in allowed]


def _promoting(run: Run, token: str) -> set[Address]:
    promotions = promotions_for(run)
    if promotions is None:
        raise UserError(
            "Searching by promoted token needs a values analysis of this model. An admin can "
            "queue one under Analyses."
        )
    return set(promotions.search(token))


def _fits(labels: Labels, search: Search) -> bool:
    if search.labels == Labelled.DISPUTED and not labels.disputed:
        return False
    if search.labels == Labelled.ADJUDICATED and labels.adjudicated is None:
        return False
    if not (search.description or search.kind):
        return True
    patterns: list[PatternData] = [p for answer in labels.answers for p in answer.patterns]
    return any(
        search.description.casefold() in pattern.description.casefold()
        and search.kind in ("", pattern.kind)
        for pattern in patterns + (labels.adjudicated or [])
    )
