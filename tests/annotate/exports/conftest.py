import io
import json

import pytest
from click.testing import CliRunner

from annotate.cli.main import main
from annotate.exports.formats import Export
from tests.annotate.exports.made_up import QUESTION, full_study


@pytest.fixture
def study(db):
    made = full_study(questions=[QUESTION])
    link = made.links.create(places=1, consent="Made up")
    link.participants.create(consented=False, stage="declined")
    return made


@pytest.fixture
def keylore(monkeypatch):
    """Run a command in this process, on the test's database."""
    for name in ("export", "import_", "backup"):
        monkeypatch.setattr(f"annotate.cli.commands.{name}.setup", lambda **_: None)
    return lambda *words: CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


def exported(study, format, table="", **options):
    out = io.BytesIO()
    Export(study, format, table, **options).write(out)
    return out.getvalue()


def rows_of(study, table, **options):
    lines = exported(study, "jsonl", table, **options).decode().splitlines()
    return [json.loads(line) for line in lines]
