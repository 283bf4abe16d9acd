import re

from tests.needs import ROOT


def test_every_variable_that_is_read_is_in_the_table_of_settings():
    sources = [*(ROOT / "annotate").rglob("*.py"), *(ROOT / "mining").rglob("*.py")]
    name = r"(KEYLORE_[A-Z_]+|DATABASE_URL|REDIS_URL)"
    read = {found for path in sources for found in re.findall(f'"{name}"', path.read_text("utf-8"))}
    page = (ROOT / "docs" / "reference" / "settings.md").read_text("utf-8")
    first_cells = " ".join(re.findall(r"^\| (`.*?) \|", page, re.MULTILINE))
    assert set(re.findall(name, first_cells)) == read
