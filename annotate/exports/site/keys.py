"""A page for each key and decoy, and what the list of them searches."""

import json
from collections.abc import Iterator
from dataclasses import fields
from html import escape
from typing import Any, NamedTuple

from django.utils.safestring import SafeString

from annotate.exports.contents import ADJUDICATED, Item, Response
from annotate.exports.folders import Files, holding
from annotate.exports.site.addresses import key_file
from annotate.exports.site.frame import Site
from annotate.neuronpedia import neuronpedia_page
from annotate.reports.keys import ReportedKey, reported_key
from annotate.reports.labels import StudyData
from annotate.reports.selection import Selection, Source
from annotate.runs.experts import expert_label
from annotate.runs.models import Key
from annotate.runs.trigger_layout import TriggerLayout
from annotate.scheme import CATEGORY_NAMES
from annotate.studies.answers import Status, study_responses
from annotate.web.filters import token
from mining.records import Trigger

_TRIGGER = [each.name for each in fields(Trigger)]
_STANDING = (ADJUDICATED, Status.COUNTED, Status.MODEL)
_WHY_NOT = {
    Status.SURPLUS: "Surplus",
    Status.SUPERSEDED: "Since revised",
    Status.LATER: "After unblinding",
    Status.EXCLUDED: "Excluded",
}
_SHADES = 10


class _Answer(NamedTuple):
    given: Response
    responses: list[tuple[Any, str]]
    why_not: str
    """Why no figure uses it."""


def key_files(site: Site) -> Files:
    keys = _Keys(site)
    listed, prefixes = [], []
    for item, key, triggers, answers in keys.read():
        yield key_file(item.name), holding(keys.page(item, key, triggers, answers))
        listed.append(keys.entry(item, triggers, answers))
        prefixes.append([one.prefix for one in triggers])
    yield "assets/keys.js", holding(_script("keyloreKeys", listed))
    yield "assets/prefixes.js", holding(_script("keylorePrefixes", prefixes))
    yield "keys.html", holding(keys.list_page(listed))


def _script(name: str, value: Any) -> str:
    """In ASCII, since a host may send a script with any encoding."""
    return f"window.{name} = {json.dumps(value, separators=(',', ':'))};\n"


class _Keys:
    def __init__(self, site: Site) -> None:
        self.site, self.study = site, site.study
        self.items = [item for item in site.contents.items if item.source]
        self.places = {item.task_id: place for place, item in enumerate(self.items)}
        self.stated = {run.pk: run.provenance for run in self.study.runs}
        self.scheme = self.study.scheme
        sources = StudyData(self.study).by_source
        self.reported = {
            whose.value: {key.task: key for data in sources for key in _reported(data, whose)}
            for whose in (Source.PEOPLE, Source.MODELS)
        }

    def read(self) -> Iterator[tuple[Item, Key, list[Trigger], list[_Answer]]]:
        contents = self.site.contents
        for batch in contents.batches():
            batch = [item for item in batch if item.source]
            keys = Key.objects.in_bulk([item.key_id for item in batch])
            triggers = contents.triggers(batch, *_TRIGGER)
            responses = study_responses(self.study, [item.task_id for item in batch])
            answers: dict[int, list[_Answer]] = {item.task_id: [] for item in batch}
            for one in sorted(contents.responses(batch), key=_reading_order):
                worded = [] if one.final else self.scheme.worded(responses.get(one.source_id, {}))
                why_not = "" if one.status in _STANDING else _WHY_NOT[Status(one.status)]
                answers[one.item.task_id].append(_Answer(one, worded, why_not))
            for item in contents.meter.rows(batch):
                rows = [Trigger(*row) for row in triggers[item.task_id][: item.size]]
                yield item, keys[item.key_id], rows, answers[item.task_id]

    def page(self, item: Item, key: Key, triggers: list[Trigger], answers: list[_Answer]) -> str:
        assert item.source
        run, place = item.source.run, self.places[item.task_id]
        # Such a decoy borrows its numbers from a real key, so that raters cannot tell it from one.
        measured = item.decoy != Key.Decoy.RANDOM_PREFIXES
        top = abs(key.top_coefficient or 1) if measured else None
        return self.site.page(
            "key",
            "keys",
            root="../",
            item=item,
            key=key,
            run=run,
            title=_title(item),
            expert=self._expert(item),
            measured=measured,
            every_token=all(one.coefficients for one in triggers),
            triggers=[_row(rank, TriggerLayout(one), top) for rank, one in enumerate(triggers)],
            reported=[
                found for each in self.reported.values() if (found := each.get(item.task_id))
            ],
            standing=[one for one in answers if not one.why_not],
            others=[one for one in answers if one.why_not],
            neuronpedia=neuronpedia_page(self.stated[run.pk], key.layer, key.index),
            previous=self.items[place - 1] if place else None,
            next=self.items[place + 1] if place + 1 < len(self.items) else None,
        )

    def entry(self, item: Item, triggers: list[Trigger], answers: list[_Answer]) -> dict[str, Any]:
        assert item.source
        notes: list[tuple[str, str, bool]] = []
        for given, responses, why_not in answers:
            if not why_not:
                notes += [(p.description, p.kind, given.model_labelled) for p in given.patterns]
                notes += [(f"{q.name}: {said}", "", given.model_labelled) for q, said in responses]
        return {
            "name": item.name,
            "title": _title(item),
            "source": self.study.sources.index(item.source) + 1,
            "sourceName": item.source.name if self.study.is_mixed else "",
            "layer": item.layer,
            "index": item.key_index,
            "expert": self._expert(item),
            "decoy": item.decoy or "",
            "excluded": item.excluded,
            "example": triggers[0].prefix[-200:] if triggers else "",
            "notes": list(dict.fromkeys(notes)),
            **{name: _summary(each.get(item.task_id)) for name, each in self.reported.items()},
        }

    def list_page(self, listed: list[dict[str, Any]]) -> str:
        decoys = {item.decoy for item in self.items}
        return self.site.page(
            "keys",
            "keys",
            keys=listed,
            layers=sorted({item.layer or 0 for item in self.items}),
            categories=CATEGORY_NAMES,
            decoys=[choice for choice in Key.Decoy.choices if choice[0] in decoys],
            any_excluded=any(item.excluded for item in self.items),
            answers=self.site.addresses.usual.source,
            both=all(self.reported.values()),
            only=next((name for name, each in self.reported.items() if each), Source.PEOPLE.value),
        )

    def _expert(self, item: Item) -> str:
        assert item.source
        mixture = self.stated[item.source.run.pk].experts
        return expert_label(item.source.run, item.layer or 0, item.key_index) if mixture else ""


def _reported(data: StudyData, whose: Source) -> Iterator[ReportedKey]:
    labels = data.answered(Selection(whose.value))
    return (reported_key(labels, key, whose == Source.MODELS) for key in labels.by_key)


def _reading_order(one: Response) -> tuple[bool, bool, int, str]:
    return not one.final, one.model_labelled, len(one.annotator), one.annotator


def _title(item: Item) -> str:
    assert item.source
    if item.decoy:
        return f"{item.name.replace('-', ' ').capitalize()}, from layer {item.layer}"
    return f"Layer {item.layer}, {item.source.run.unit_name} {item.key_index}"


def _summary(key: ReportedKey | None) -> dict[str, Any] | None:
    if key is None:
        return None
    return {
        "shares": key.shares,
        "percents": {name: f"{share:.0%}" for name, share in key.shares.items()},
        "raters": [answer.rater for answer in key.answers],
        "flagged": any(p.few_documents for answer in key.answers for p in answer.patterns),
    }


def _row(rank: int, one: TriggerLayout, top: float | None) -> dict[str, Any]:
    """Numbers are written here, which is several times faster than in a template."""
    trigger = one.trigger
    about = [
        trigger.role and f"{trigger.role}’s turn",
        trigger.document,
        top and trigger.count > 1 and f"opens {trigger.count:,} sentences",
        trigger.partial and "ends inside a character",
        top and trigger.scored_in != "float32" and f"scored in {trigger.scored_in}",
    ]
    return {
        "rank": str(rank),
        "place": str(rank + 1),
        "coefficient": f"{trigger.coefficient:.2f}".replace("-", "−") if top else "",
        "whole": trigger.prefix if one.hidden else "",
        "laid_out": one.has_layout,
        "heat": _heat(one, top),
        "rest": one.rest,
        "about": " · ".join(part for part in about if isinstance(part, str) and part),
        "next": token(trigger.next_token),
        "ends": trigger.next_token is None,
    }


def _heat(one: TriggerLayout, top: float | None) -> SafeString:
    spans = []
    values = one.trigger.known_coefficients(one.hidden)
    for text, value in zip(one.token_texts, values, strict=True):
        shading = ""
        if top and value is not None:
            level = round(_SHADES * min(abs(value) / top, 1))
            shading = f' class="h{level}{" below" * (value < 0)}" title="{value:.3f}"'
        spans.append(f"<span{shading}>{escape(text)}</span>")
    return SafeString("".join(spans))
