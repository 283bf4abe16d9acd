from dataclasses import replace

from annotate.runs.models import Job, Key
from annotate.runs.results import kept
from mining.records import KeyRecord
from mining.triggers.store import TriggerStore
from mining.triggers.storing import write_store
from tests.support.factories import key_records


def test_each_key_and_decoy_of_a_store_becomes_a_row(db, tmp_path):
    first, *others = key_records(layers=2, keys=2)
    bare = KeyRecord(1, 99, [], [], flags=["dead", "few_triggers"])
    records = [replace(first, flags=["first_token_only"]), *others, bare]
    write_store(path := tmp_path / "store", {"model": "toy", "top": 25}, records)
    store = TriggerStore(path)
    with kept("mine", path) as result:
        result.save_on(run := Job(kind="mine", model="toy"))

    rows = Key.objects.filter(run=run.pk).order_by("id")
    assert len(rows) == len(records)
    for row, key in zip(rows, store.summaries() + store.decoy_summaries(), strict=True):
        assert (row.layer, row.index, row.decoy or None) == (key.layer, key.index, key.decoy)
        assert (row.flags, row.size) == (key.flags, key.triggers)
        assert (row.top_coefficient, row.active_share) == (key.top_coefficient, key.active_share)
        assert row.last_token_share == key.last_token_baseline
    last = rows.get(index=99)
    assert (last.flags, last.size, last.top_coefficient) == (["dead", "few_triggers"], 0, None)
