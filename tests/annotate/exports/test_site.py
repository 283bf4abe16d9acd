"""The static site: whole, closed in on itself, with the report's figures and nobody's name."""

import io
import json
import re
import zipfile
from dataclasses import replace
from html.parser import HTMLParser
from urllib.parse import urlsplit

import pytest

from annotate.exports.formats import Export
from annotate.exports.site import report
from annotate.studies.exclusions import exclude_key
from tests.annotate.exports.conftest import exported, rows_of
from tests.annotate.exports.made_up import DRAFT, PEOPLE
from tests.annotate.mixed.conftest import feature_run, key_run
from tests.annotate.questions.conftest import QUESTIONS
from tests.support import factories, studies
from tests.support.browser import serious_findings
from tests.support.network import reaching_only
from tests.support.unblinding import see_everything

MARKUP = '</script><img src=x> <a href="/studies/1/">{{ 7 }}</a>'


@pytest.fixture(autouse=True)
def one_chart(monkeypatch):
    """Drawing is most of a small site's cost, so only its first chart is really drawn."""
    draw, first = report._draw, {}

    def draw_first(figure):
        if not first:
            first[figure.name] = draw(figure)
        return first.get(figure.name) or (b'<svg width="1"></svg>',) * 2

    monkeypatch.setattr(report, "_draw", draw_first)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.words = [], []
        self.feed(html)
        self.text = " ".join("".join(self.words).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.words.append(data)

    def values(self, *names):
        return [(tag, given[name]) for tag, given in self.tags for name in names if name in given]


def read_site(folder):
    """Every page, and the links that leave the site. All other addresses must be its files."""
    pages = {
        path.relative_to(folder).as_posix(): Page(path.read_text(encoding="utf-8"))
        for path in folder.rglob("*.html")
    }
    outside = set()
    for name, page in pages.items():
        ids = [value for _, value in page.values("id")]
        assert len(ids) == len(set(ids)) and not page.values("action", "data-picture"), name
        for tag, address in page.values("href", "src"):
            parts = urlsplit(address)
            if parts.scheme:
                outside.add((tag, address))
            elif parts.path:
                target = ((folder / name).parent / parts.path).resolve()
                assert target.is_file() and target.is_relative_to(folder), (name, address)
        for advice in ("Adjudicate ", "Recompute "):
            assert advice not in page.text, name
    for path in (folder / "assets").iterdir():
        code = path.read_text(encoding="utf-8")
        assert not re.search(r"fetch\(|^import |@import|url\(", code, re.MULTILINE), path
    return pages, outside


def test_a_site_has_the_report_every_key_and_the_data(study, keylore, tmp_path, pages, admin):
    study.name = MARKUP
    study.save()
    tasks = studies.key_tasks(study)
    studies.submit(tasks[2], factories.user("a.fourth"), studies.pattern(description=MARKUP))
    exclude_key(study, (1, tasks[3].key.index), MARKUP, admin)
    study.run.header["model"] = "openai-community/gpt2"
    study.run.save()
    with reaching_only():
        result = keylore("export", study.pk, "--format", "site", "--out", tmp_path / "site")
    assert result.exit_code == 0 and "publishes text from the corpus" in result.stderr
    site, outside = read_site(tmp_path / "site")

    keys = [row for row in rows_of(study, "keys") if not row["practice"]]
    assert {name for name in site if "/" in name} == {f"keys/{row['key']}.html" for row in keys}
    there = "https://www.neuronpedia.org/gpt2-small/{layer}/{index}"
    assert outside == {("a", there.format(**row)) for row in keys if not row["decoy"]}
    for row in rows_of(study, "triggers"):
        if row["shown"] and row["layer"] is not None:
            assert " ".join(row["prefix"].split()) in site[f"keys/{row['key']}.html"].text
    for row in rows_of(study, "patterns"):
        if row["layer"] is not None:
            assert row["description"] in site[f"keys/{row['key']}.html"].text
    first = site["keys/L0N100.html"]
    assert "model-1 Model-labelled Everything" in first.text
    assert "annotator-1 Since revised Revised later" in first.text
    assert ("span", {"class": "h10", "title": "5.000"}) in first.tags
    [borrowing] = [row["key"] for row in keys if row["decoy"] == "random_prefixes"] or [None]
    assert not borrowing or not site[f"keys/{borrowing}.html"].values("title")
    assert "is excluded" in site[f"keys/{keys[3]['key']}.html"].text
    assert MARKUP in site["methods.html"].text
    assert not any(tag == "img" for page in site.values() for tag, _ in page.tags)

    see_everything(admin)
    client = pages(admin)
    for file, address in {
        "index.html": "",
        "agreement.html": "agreement/",
        "results-models.html": "?answers=models",
        "results-with-excluded.html": "?with_excluded=true",
    }.items():
        served = client.get(f"/studies/{study.pk}/report/{address}").content.decode()
        figures = re.findall(r'<dl class="stats">.*?</dl>|<p class="finding">.*?</p>', served, re.S)
        assert figures and all(Page(each).text in site[file].text for each in figures), file
    index = (tmp_path / "site/index.html").read_text(encoding="utf-8")
    chart = Page(re.search("<svg.*?</svg>", index, re.S)[0])
    assert ("a", "keys.html?layer=0&category=shallow") in chart.values("href")
    assert "Model-labelled:" in site["results-models.html"].text

    assert (tmp_path / "site/csv/labels.csv").read_bytes() == exported(study, "csv")
    files = {
        path.relative_to(tmp_path / "site").as_posix(): path.read_bytes()
        for path in (tmp_path / "site").rglob("*")
        if path.is_file()
    }
    for secret in (*PEOPLE, "a.fourth", "the.judge", "the.admin", "a.model", DRAFT):
        assert not [name for name, content in files.items() if secret.encode() in content]
    sent = client.get(f"/studies/{study.pk}/export/download/?format=site")
    with zipfile.ZipFile(io.BytesIO(b"".join(sent.streaming_content))) as archive:
        assert {name: archive.read(name) for name in archive.namelist()} == files


def test_a_site_has_no_names_and_replaces_nothing(db, keylore, tmp_path, monkeypatch):
    def export(*more):
        return keylore("export", study.pk, "--format", "site", "--out", *more)

    study = studies.study(factories.run(1, 1))
    assert "pseudonyms only" in export(tmp_path / "site", "--names").stderr
    (tmp_path / "index.html").write_text("Mine", encoding="utf-8")
    assert "is in use" in export(tmp_path).stderr
    monkeypatch.setattr("annotate.exports.site.building.report_files", lambda site: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        export(tmp_path / "site")
    assert {p.name: p.read_bytes() for p in tmp_path.iterdir()} == {"index.html": b"Mine"}


# With no transaction round it, as on a server: the report's snapshot nests in the export's.
@pytest.mark.browser
@pytest.mark.django_db(transaction=True)
def test_a_mixed_study_of_questions_is_searched_from_a_folder(new_page, tmp_path):
    records = factories.key_records(2, 1)
    records[0].triggers[1] = factories.trigger_record(f"Zebras {MARKUP}")
    # As a run of all keys leaves them.
    records[0].triggers[:] = [replace(one, coefficients=None) for one in records[0].triggers]
    study = studies.study(
        key_run(records=records),
        other_runs=[feature_run(records=factories.key_records(2, 1, 1))],
        asks_patterns=False,
        questions=[QUESTIONS[0], QUESTIONS[2]],
    )
    person = factories.user("someone")
    for task in studies.key_tasks(study):
        why = f"Giraffes (all) {MARKUP}" if task.key.layer else "No reason"
        studies.submit(task, person, responses={"clarity": 5, "why": why})
    Export(study, "site").write_folder(tmp_path)
    site, outside = read_site(tmp_path)
    assert not outside and "How clear? 5 (Clear)" in site["keys/S2L0N100.html"].text
    assert "coefficient on the last token" in site["keys/S1L0N100.html"].text
    assert json.loads((tmp_path / "dataset/croissant.json").read_bytes())["recordSet"]

    page = new_page(tmp_path.as_uri(), viewport={"width": 390, "height": 800}, color_scheme="dark")
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto((tmp_path / "index.html").as_uri())
    assert page.locator(".picture > svg").count()
    page.get_by_role("link", name="Units", exact=True).click()
    found = page.locator("#found h2")
    page.get_by_label("Search").fill("giraffes (ALL")
    assert found.all_inner_texts() == ["Layer 1, key 100", "Layer 1, feature 100"]
    page.get_by_label("Source").select_option("Features")
    page.reload()
    assert found.all_inner_texts() == ["Layer 1, feature 100"]
    page.get_by_label("Source").select_option("All")
    page.get_by_label("Search").fill("zebras")
    page.get_by_text("1 trigger matches").wait_for()
    assert MARKUP in page.locator("#found").inner_text() and serious_findings(page) == []
    found.get_by_role("link").click()
    page.wait_for_url("**/keys/S1L0N100.html")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert all(address.startswith(tmp_path.as_uri()) for address in asked)
