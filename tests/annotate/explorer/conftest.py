from dataclasses import replace

import pytest

from mining.records import Activity
from tests.support import factories


def _records():
    """3 layers of 4 keys. Only 1:107 and 2:100 have triggers about lighthouses: 3 and 1."""
    records = factories.key_records()
    for place, record in enumerate(records[:12]):
        ranks = {(1, 107): (2, 5, 9), (2, 100): (0,)}.get((record.layer, record.index), ())
        for rank in ranks:
            record.triggers[rank] = factories.trigger_record(
                f"The Lighthouse <b>number</b> {rank}", record.triggers[rank].coefficient
            )
        record.triggers[0] = replace(record.triggers[0], coefficient=6.0 + (place * 5) % 12)
        records[place] = replace(
            record,
            activity=Activity(place / 16, [-1.0, 0.0, 5.0, 18.0], [900, 99, 1], 1000),
            lower=[factories.trigger_record("a weaker example", 0.5)],
        )
    return records


@pytest.fixture
def stored_run(db, tmp_path):
    """A run as mining leaves it: its triggers are in a store."""
    return factories.stored_run(tmp_path, _records())


@pytest.fixture(params=["store", "rows"])
def run(request, db):
    """Also a run as a study's archive brings it: its triggers are rows."""
    if request.param == "store":
        return request.getfixturevalue("stored_run")
    return factories.run(records=_records())
