"""Labelling in a browser: selecting, the keyboard, and the way through a study."""

import pytest
from playwright.sync_api import expect

from annotate.studies.guidelines import save_guideline
from annotate.studies.models import Annotation, Assignment, Verification
from mining.records import KeyRecord
from tests.annotate.labelling.stored import answers, covered_texts
from tests.support import factories, studies
from tests.support.browser import in_firefox_too, serious_findings
from tests.support.raters import pattern

pytestmark = [pytest.mark.browser, pytest.mark.django_db(transaction=True)]

ENDINGS = ["bank", "Bank", "banks", "river", "ship"]
TEXTS = [f"Row {n} by the {'harbour' if n < 4 else 'old'} {ENDINGS[n % 5]}" for n in range(25)]


def known_study(**settings):
    triggers = [factories.trigger_record(text) for text in TEXTS]
    records = [KeyRecord(layer, 1, triggers, []) for layer in range(2)]
    return studies.study(factories.run(records=records), **settings)


def drag(screen, *rows):
    screen.row(rows[0]).hover()
    screen.page.mouse.down()
    for row in rows[1:]:
        screen.row(row).hover()
    screen.page.mouse.up()


def key(screen, **fields):
    """A key press as another keyboard would send it."""
    session = screen.page.context.new_cdp_session(screen.page)
    session.send("Input.dispatchKeyEvent", {"type": "keyDown"} | fields)


@in_firefox_too
def test_every_way_to_select_and_its_record(screen_for):
    screen = screen_for(known_study())
    texts = screen.texts()

    def ticked():
        found = {texts[row] for row in screen.ticked()}
        screen.press("Control+z")
        assert screen.ticked() == []
        return found

    def ending(*words):
        return {text for text in TEXTS if text.split()[-1] in words}

    drag(screen, 2, 8, 5)
    assert ticked() == set(texts[2:6])
    screen.row(9).click()
    screen.row(6).click(modifiers=["Shift"])
    assert ticked() == set(texts[6:10])
    screen.press("Home", "Shift+ArrowDown", "Shift+ArrowDown")
    assert ticked() == set(texts[:3])
    screen.press("a")
    assert ticked() == set(TEXTS)
    screen.press("Space", "i")
    assert screen.ticked() == [row for row in range(25) if row != 2]
    screen.press("Control+z", "Control+z")
    for query, enter, wanted in [
        ("HARBOUR", "Enter", set(TEXTS[:4])),
        ("ship|riv", "Enter", ending("ship", "river")),
        ("b", "Shift+Enter", ending("bank", "Bank", "banks")),
    ]:
        screen.press("/", *query, enter)
        assert ticked() == wanted
    screen.row(texts.index(TEXTS[0])).hover()
    screen.page.get_by_role("button", name="all 10").click()
    assert ticked() == ending("bank", "Bank")

    screen.press("e", "l", "d")
    words = [text.split()[-1].lower() for text in screen.texts()]
    assert words == sorted(words)
    assert screen.page.locator(".dimming .covered").count() == 10
    # A drag goes by the rows as they now stand.
    drag(screen, *(texts.index(screen.texts()[place]) for place in (10, 14)))
    screen.press("w", *"Bank", "Control+Enter")
    expect(screen.page.locator("#progress-text")).to_have_text("1 done, 1 left")
    made = Annotation.objects.get()
    assert covered_texts(made) == [ending("bank", "Bank", "banks")]
    every = ["all", "dim", "drag", "group", "invert", "range", "same_ending", "search"]
    assert made.aids == every
    screen.label()
    assert Annotation.objects.last().aids == ["dim", "group"]


def test_with_the_aids_off_rows_go_one_at_a_time(screen_for):
    screen = screen_for(known_study(selection_aids=False))
    texts = screen.texts()
    screen.press("a", "i", "e", "l", "d", "/", "Shift+ArrowDown")
    drag(screen, 2, 6)
    screen.row(9).click(modifiers=["Shift"])
    screen.row(20).click()
    assert (screen.ticked(), screen.texts()) == ([2, 9, 20], texts)
    assert not screen.page.locator("[data-aid]:visible, .same").count()
    screen.press("s", "x")
    screen.submit()
    assert Annotation.objects.get().aids == []


@in_firefox_too
def test_a_whole_answer_from_the_keyboard_with_undo_and_redo(screen):
    texts = screen.texts()
    screen.press("Space", "j", "1", "2", "ArrowDown", "1", "2", "End", "2", "t", *"Sea", "Enter")
    screen.press("ArrowLeft", "Enter", *"All mixed", "Escape", "y")
    screen.press("n", *"Spare", "Enter", "Delete", "Control+z")
    assert screen.description(2).input_value() == "Spare"
    screen.press("Control+Shift+z", "o", *"Hard", "Enter")
    assert screen.page.locator(".head .count").all_inner_texts() == ["3", "3", ""]
    screen.submit()
    made = Annotation.objects.get()
    assert list(made.patterns.values_list("description", "kind", "basis")) == [
        ("All mixed", "shallow", "syntax"),
        ("Sea", "semantic", "topic"),
    ]
    assert covered_texts(made) == [set(texts[:3]), {texts[1], texts[2], texts[24]}]
    assert (made.note, made.aids) == ("Hard", [])
    assert 0 < made.active_seconds < 120


def test_an_unfinished_pattern_gets_a_message_and_stays(screen):
    message = screen.page.locator("#message")
    for keys, text in [
        (["Space", "j", "Space"], "Pattern 1 covers 2 prefixes. A pattern needs at least 3."),
        (["j", "Space"], "Pattern 1 needs a description."),
        ("Of", "Pattern 1 needs a kind: shallow or semantic."),
    ]:
        screen.press(*keys, "Control+Enter")
        expect(message).to_have_text(text)
    assert answers() == []
    screen.press("m")
    screen.submit()
    assert answers() == [["Of"]]


def test_composing_with_an_input_method_fires_no_shortcut(screen):
    screen.press("a", "s")
    field, session = screen.description(), screen.page.context.new_cdp_session(screen.page)
    for text in ("ni", "nihao"):
        composed = {"text": text, "selectionStart": len(text), "selectionEnd": len(text)}
        session.send("Input.imeSetComposition", composed)
    key(screen, key="Enter", code="Enter")
    key(screen, key="Enter", code="Enter", modifiers=2)
    session.send("Input.insertText", {"text": "你好"})
    # Safari's Enter comes after the composition has ended.
    key(screen, key="Enter", code="Enter", windowsVirtualKeyCode=229)
    expect(field).to_be_focused()
    expect(field).to_have_value("你好")
    screen.press("Enter")
    key(screen, key="i", code="KeyI", windowsVirtualKeyCode=229)
    assert (len(screen.ticked()), answers()) == (25, [])


def test_shortcuts_on_azerty_and_cyrillic_keyboards(screen):
    key(screen, key="q", code="KeyA")
    assert screen.ticked() == []
    key(screen, key="a", code="KeyQ")
    key(screen, key="&", code="Digit1")
    key(screen, key="é", code="Digit2")
    assert (screen.ticked(0), screen.ticked(1)) == (list(range(1, 25)), [0])
    key(screen, key="z", code="KeyW", modifiers=2)
    assert screen.ticked(1) == []
    key(screen, key="ф", code="KeyA")
    assert len(screen.ticked(1)) == 25
    key(screen, key="/", code="Period", modifiers=8)
    expect(screen.page.locator("#search")).to_be_focused()
    screen.press("Escape")
    key(screen, key="?", code="KeyM", modifiers=8)
    expect(screen.page.locator("#help-dialog")).to_be_visible()


@in_firefox_too
def test_skipping_no_pattern_all_done_and_revising(screen, study):
    page = screen.page
    screen.cell(0).click()
    screen.skip("Garbled <b>text</b>")
    skipped = Assignment.objects.get(state="skipped")
    assert (skipped.skip_reason, answers()) == ("Garbled <b>text</b>", [])
    assert skipped.draft["patterns"][0]["rows"] == [0]
    screen.press("0", "Escape")
    screen.label()
    screen.label(pattern(description="<i>First</i>"))
    expect(page.get_by_role("heading", name="All done")).to_be_visible()

    page.get_by_role("link", name="Your answers").click()
    expect(page.get_by_text("Garbled <b>text</b>")).to_be_visible()
    page.get_by_role("link", name="Revise").first.click()
    screen.wait().submit()
    assert answers() == [[], ["<i>First</i>"]]
    page.get_by_role("link", name="Revise").first.click()
    screen.wait().description().fill("Second")
    screen.submit()
    expect(page.get_by_text("Revised")).to_be_visible()
    assert answers() == [[], ["<i>First</i>"], ["Second"]]


def test_an_answer_names_the_guideline_that_was_on_view(screen, study):
    save_guideline(study, "Now with <script>*stress*")
    screen.label()
    expect(screen.page.locator("#about")).to_contain_text("has changed")
    screen.press("g")
    expect(screen.page.locator("#guideline-text")).to_have_text("Now with <script>stress")
    screen.press("g")
    screen.label()
    assert [made.guideline.version for made in Annotation.objects.all()] == [1, 2]


def test_practice_comes_first_and_gives_feedback(screen_for):
    study = known_study(practice=True)
    screen = screen_for(study)
    given = study.practice_keys.first()
    texts, first = screen.texts(), given.answer[0]
    rows = [texts.index(given.prefixes[rank]) for rank in first["ranks"]]
    screen.add(pattern(rows, "Mine", first["kind"]))
    screen.submit()
    feedback = screen.page.locator("#feedback")
    missed = {rank for other in given.answer[1:] for rank in other["ranks"]}
    for text in (f"{25 - len(missed)} of 25 rows agree", "Model-labelled", "Your pattern 1"):
        expect(feedback).to_contain_text(text)
    expect(feedback).to_contain_text("Not among yours")
    assert screen.ticked(1) == screen.ticked(0) == sorted(rows)
    assert not serious_findings(screen.page)
    screen.go_on()
    screen.label()
    screen.skip()
    assert sorted(screen.texts()) == sorted(TEXTS)


def test_verifying_someone_elses_descriptions(screen_for):
    study = studies.study(factories.run(layers=1, keys=1), annotators_per_key=1, verification=True)
    author = factories.user("annotator2")
    studies.submit(studies.key_tasks(study)[0], author, studies.pattern(description="<b>Sea</b>"))
    screen = screen_for(study)
    screen.page.get_by_role("link", name="Start verifying").click()
    expect(screen.page.locator("#descriptions")).to_have_text("<b>Sea</b>")
    assert screen.texts() == Verification.objects.get().prefixes
    screen.row(3).click()
    screen.press("j", "Space")
    screen.page.reload()
    assert screen.wait().ticked() == [3, 4]
    assert not serious_findings(screen.page)
    screen.submit()
    expect(screen.page.get_by_role("heading", name="All done")).to_be_visible()
    assert Verification.objects.get().chosen == [row in (3, 4) for row in range(20)]
