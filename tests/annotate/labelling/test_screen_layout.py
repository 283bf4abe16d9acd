"""How the screen draws prefixes and patterns."""

from dataclasses import replace

import pytest

from mining.records import KeyRecord
from tests.support import factories, studies
from tests.support.browser import in_firefox_too, serious_findings

pytestmark = [pytest.mark.browser, pytest.mark.django_db(transaction=True)]

LONG = "Opening " + "word after word " * 40 + "ends"
ARABIC, HEBREW = "وصلت السفينة إلى الميناء", "NASA שיגרה חללית אל המאדים"
FAMILY = "A family 👨‍👩‍👧"
MARKUP = '<img src=x onerror="alert(1)"> &amp; more'
ODD = {LONG: 4, ARABIC: 3, HEBREW: 6, "火星是太阳系的第四颗行星": 2, FAMILY: 1, MARKUP: 4}
"""Each with the length of its last token."""

BOXES = """rows => rows.map(row => {
  const [line, text, mark] = [".line", ".line > span", "mark"].map(s => row.querySelector(s));
  const box = node => node.getBoundingClientRect().toJSON();
  return [text.textContent, {dir: line.parentNode.dir, token: mark.textContent,
                             line: box(line), text: box(text), mark: box(mark)}];
})"""


def odd_study(**settings):
    triggers = [factories.trigger_record(f"Plain row {3**n}", place=n) for n in range(1, 20)]
    for text, length in ODD.items():
        offsets = [(0, len(text) - length), (len(text) - length, len(text))]
        fields = {"offsets": offsets, "coefficients": [0.2, 1], "mid_word": text == ARABIC}
        triggers.append(replace(factories.trigger_record(text), **fields))
    return studies.study(factories.run(records=[KeyRecord(0, 1, triggers, [])]), **settings)


def boxes(screen):
    return dict(screen.page.locator("[data-row]").evaluate_all(BOXES))


def overflowing(screen):
    return screen.page.locator("html, #grid, #writing .scrolls").evaluate_all(
        "all => all.filter(n => n.scrollHeight > n.clientHeight || n.scrollWidth > n.clientWidth)"
        ".map(n => n.id || n.className || n.tagName)"
    )


@in_firefox_too
def test_rows_line_up_clip_and_unwrap_in_any_script(screen_for):
    screen = screen_for(odd_study())
    drawn = boxes(screen)
    assert set(ODD) < set(drawn)
    assert {text for text, row in drawn.items() if row["dir"] == "rtl"} == {ARABIC, HEBREW}
    for direction, edge in (("ltr", "left"), ("rtl", "right")):
        starts = [row["mark"][edge] for row in drawn.values() if row["dir"] == direction]
        assert max(starts) - min(starts) < 1.5
    assert drawn[FAMILY]["token"] == "👨‍👩‍👧"
    assert drawn[LONG]["text"]["left"] < drawn[LONG]["line"]["left"]
    assert screen.page.get_by_role("img", name="stops inside a word").count() == 1
    assert screen.page.locator(".document span").all_inner_texts() == ["a"] * len(ODD)
    assert not screen.page.locator(".heat, .next").count()

    screen.press("u")
    whole = boxes(screen)[LONG]
    assert whole["text"]["left"] >= whole["line"]["left"]
    assert whole["text"]["height"] > 3 * drawn[LONG]["text"]["height"]


def test_all_rows_and_eight_patterns_fit_and_pass_axe(screen_for):
    screen = screen_for(odd_study(show_coefficients=True, show_next_tokens=True))
    assert set(ODD) < set(screen.texts())
    assert screen.page.locator(".heat").count() >= 25
    assert screen.page.locator(".next").all_inner_texts() == ["␣again"] * 25
    for n in range(8):
        screen.press("n", "Escape", "Space", "sm"[n % 2], *f"P{n}", "Enter", "j")
    assert overflowing(screen) == []
    screen.press("d")
    assert not serious_findings(screen.page)
    screen.page.emulate_media(color_scheme="dark")
    assert not serious_findings(screen.page)
    screen.page.set_viewport_size({"width": 1280, "height": 720})
    assert overflowing(screen) in ([], ["scrolls"])
    assert screen.page.get_by_role("button", name="Submit").bounding_box()["y"] < 690
    for opener in ("?", "g", "x"):
        screen.press(opener)
        assert screen.page.locator("dialog[open]").count() == 1
        assert not serious_findings(screen.page)
        screen.press("Escape")
