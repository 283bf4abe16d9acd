"""The built wheel, installed outside the checkout, takes a study from start to finish."""

import csv
import json
import re
import subprocess
import sys
import zipfile
from collections import Counter
from html import unescape

import krippendorff
import pytest
from playwright.sync_api import expect

from tests.needs import ROOT
from tests.support.factories import PASSWORD
from tests.support.processes import Client, Installation
from tests.support.screen import Screen
from tests.support.tiny import tiny_model, tiny_sentences

pytestmark = pytest.mark.processes
PATIENCE_MS = 180_000
# What each person marks on every key, by place among its prefixes in alphabetical order.
ANSWERS = {
    "first": {"shallow": range(5), "semantic": range(3, 7)},
    "second": {"shallow": range(4)},
}
CATEGORIES = {
    "first": ["shallow"] * 3 + ["both"] * 2 + ["semantic"] * 2 + ["not-covered"] * 18,
    "second": ["shallow"] * 4 + ["not-covered"] * 21,
}
KEYS = 6


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_every_file_and_takes_no_other_name(wheel):
    with zipfile.ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if ".dist-info/" not in name}
    wanted = {
        path.relative_to(ROOT).as_posix().replace("fixtures/", "annotate/fixtures/")
        for top in ("annotate", "keylore", "mining", "fixtures")
        for path in (ROOT / top).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    assert held == wanted


def test_a_whole_study(wheel, tmp_path, new_page):
    site = tmp_path / "site"
    install = ["install", "--quiet", "--no-index", "--no-deps", "--target", site, wheel]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    with Installation(tmp_path / "lab", PYTHONPATH=site, HF_HUB_OFFLINE=1) as lab:
        shell = "import annotate.paths; print(annotate.paths.FIXTURES)"
        assert str(site) in lab.keylore("manage", "shell", "--command", shell)

        def arrive(link):
            page = new_page(lab.url)
            page.set_default_timeout(PATIENCE_MS)
            page.goto(link)
            for field in page.locator("[type=password]").all():
                field.fill(PASSWORD)
            return page

        admin = arrive(lab.serve().says(r"/join/\S+")[0])
        admin.get_by_role("button", name="Save and sign in").click()
        _mine(admin, tiny_model(lab.folder / "model"))
        study = _make_study(admin)
        people = dict.fromkeys(ANSWERS, "annotator") | {"reader": "researcher"}
        pages = {name: arrive(_invite(admin, role)) for name, role in people.items()}
        for name, page in pages.items():
            page.get_by_label("Username").fill(name)
            page.get_by_role("button", name="Join").click()

        reader = pages["reader"]
        reader.goto(f"/studies/{study}/report/")
        expect(reader.get_by_text("No annotator has labelled a key yet")).to_be_visible()
        for name, answer in ANSWERS.items():
            assert _label_all(pages[name], study, answer) == KEYS + 1  # One is a decoy.
        _check_report(reader, study)
        _check_downloads(reader, study)
        _follow_every_link(lab, reader)


def _mine(admin, model):
    admin.goto("/corpora/new/")
    text = "\n\n".join(tiny_sentences(300)).encode()
    admin.get_by_label("Files").set_input_files(
        {"name": "text.txt", "mimeType": "text/plain", "buffer": text}
    )
    admin.get_by_role("button", name="Add and preview").click()
    admin.get_by_role("link", name="Mine this corpus").click()
    admin.get_by_label("Model", exact=True).fill(str(model))
    admin.get_by_label("Keys per layer").fill(str(KEYS // 2))
    admin.get_by_role("button", name="Queue", exact=True).click()


def _make_study(admin):
    admin.get_by_role("link", name="Make a study").click()
    admin.get_by_role("button", name="Make the study").click()
    admin.get_by_text("The study is open.").wait_for()
    return re.search(r"/studies/(\d+)/", admin.url)[1]


def _invite(admin, role):
    admin.goto("/people/")
    admin.get_by_label("Role", exact=True).select_option(role)
    admin.get_by_role("button", name="Make a link").click()
    return admin.get_by_label("Link", exact=True).input_value()


def _label_all(page, study, answer):
    """Returns how many tasks there were after the practice keys."""
    screen, tasks = Screen(page).open(study), 0
    while not screen.finished:
        if screen.practice:
            screen.label()
            continue
        texts = screen.texts()
        assert len(set(texts)) == 25
        rows = sorted(range(25), key=texts.__getitem__)
        screen.label(
            *(
                {"description": f"=A {kind} one", "kind": kind, "rows": [rows[n] for n in places]}
                for kind, places in answer.items()
            )
        )
        tasks += 1
    return tasks


def _check_report(page, study):
    codes = list(dict.fromkeys(CATEGORIES["first"]))
    table = [[codes.index(each) for each in given] * KEYS for given in CATEGORIES.values()]
    alpha = krippendorff.alpha(table, level_of_measurement="nominal")
    page.goto(f"/studies/{study}/report/")
    page.get_by_role("button", name="Unblind me").click()
    for title, value in {
        "Keys labelled": f"{KEYS} of {KEYS}",
        "Shallow only": "14%",
        "Semantic only": "4%",
        "Coverage": "22%",
        "Observed agreement": "84%",
        "Krippendorff’s α": f"{alpha:.2f}",
    }.items():
        tile = page.locator(".stats > div", has=page.get_by_text(title, exact=True))
        assert tile.locator("dd").first.inner_text().startswith(value)
    report = page.request.get(f"/api/v1/studies/{study}/report/").json()
    assert report["agreement"]["krippendorff_alpha"]["value"] == pytest.approx(alpha)
    for layer in report["distribution"]["layers"]:
        shares = [layer[name]["value"] for name in ("shallow", "both", "semantic", "not_covered")]
        assert shares == pytest.approx([0.14, 0.04, 0.04, 0.78])
    page.locator("#figure-distribution svg").first.wait_for()


def _check_downloads(page, study):
    def download(name):
        page.goto(f"/studies/{study}/export/")
        page.get_by_text("Every table, as").click()
        with page.expect_download() as saved:
            page.get_by_role("link", name=f"labels as {name}").click()
        return saved.value.path().read_text(encoding="utf-8-sig").splitlines()

    rows = [row for row in map(json.loads, download("JSON Lines")) if row["in_figures"]]
    answers = {}
    for row in sorted(rows, key=lambda row: row["prefix"]):
        answers.setdefault((row["key"], row["annotator"]), []).append(row["category"])
    assert Counter(map(tuple, answers.values())) == {
        tuple(given): KEYS for given in CATEGORIES.values()
    }
    table = [row for row in csv.DictReader(download("CSV")) if row["in_figures"].lower() == "true"]
    assert [row["category"] for row in table] == [row["category"] for row in rows]


def _follow_every_link(lab, page):
    """One address of each shape, and every asset that the pages and scripts name."""
    waiting, shapes = ["/studies/"], set()
    with Client(lab.url) as client:
        client.cookies.update({one["name"]: one["value"] for one in page.context.cookies()})
        while waiting:
            address = waiting.pop()
            if (shape := re.sub(r"\d+|\?.*", "", address)) not in shapes:
                shapes.add(shape)
                response = client.get(address)
                assert response.status_code == 200, address
                waiting += map(unescape, re.findall(r'(?:href|src)="(/[^"#]*)', response.text))
    assert len(shapes) > 40
