"""Made-up rows for tests, written straight to the database."""

import random
import re

PASSWORD = "a long test password"
WORDS = "the a of river ship stone music quietly between north harbour old seven wrote under"


def user(name, role="annotator", **fields):
    from annotate.accounts.models import User

    return User.objects.create_user(name, password=PASSWORD, role=role, **fields)


def trigger_record(prefix, coefficient=1.0, place=0):
    """A trigger whose tokens are its words."""
    from mining.records import Trigger

    spans = [match.span() for match in re.finditer(r"\s*\S+", prefix)]
    return Trigger(
        prefix=prefix,
        token_ids=[sum(map(ord, prefix[start:end])) for start, end in spans],
        offsets=spans,
        coefficient=coefficient,
        coefficients=[0.1] * (len(spans) - 1) + [coefficient],
        next_token=" again",
        next_token_id=7,
        count=1,
        sentence=f"{prefix} again.",
        sentence_index=place,
        document=f"Document {place % 20}",
        document_index=place % 20,
    )


def key_records(layers=3, keys=4, seed=0):
    """`keys` keys and one decoy of each kind in each layer, with 25 + 25 triggers each."""
    from mining.records import KeyRecord

    rng = random.Random(seed)

    def record(layer, index, decoy=None):
        texts = [" ".join(rng.choices(WORDS.split(), k=rng.randint(5, 14))) for _ in range(50)]
        ranked = [
            trigger_record(text, 5 - rank / 16, rng.randrange(1000))
            for rank, text in enumerate(texts)
        ]
        return KeyRecord(layer, index, ranked[:25], ranked[25:], decoy=decoy)

    return [record(layer, 100 + 7 * n) for layer in range(layers) for n in range(keys)] + [
        record(layer, None, decoy)
        for decoy in ("random_prefixes", "random_direction")
        for layer in range(layers)
    ]


def run(layers=3, keys=4, records=None, **fields):
    """A finished run whose keys all have their triggers as rows."""
    from annotate.runs.keys import insert_triggers
    from annotate.runs.models import Key, Run

    fields = {"name": "A test run", "model": "tests/tiny", "state": "done"} | fields
    made = Run.objects.create(kind="mine", layers=layers, **fields)
    for record in records or key_records(layers, keys):
        key = Key.objects.create(
            run=made,
            layer=record.layer,
            index=record.index,
            decoy=record.decoy or "",
            size=len(record.triggers),
            last_token_share=0.4,
        )
        insert_triggers([(key, record)])
    return made


def stored_run(folder, records=None, **header):
    """A finished run as mining leaves it: its triggers are in a store. `folder` is for scratch."""
    from annotate.runs.results import import_run
    from mining.triggers.runfile import write_run_file
    from mining.triggers.storing import write_store

    header = {"model": "tests/tiny", "sentences": 1000, "prefixes": 9000, "options": {}} | header
    write_store(folder / "made.store", header, records or key_records())
    write_run_file(folder / "made.store", folder / "made.jsonl")
    return import_run(folder / "made.jsonl", name="A test run")
