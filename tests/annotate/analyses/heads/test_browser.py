"""The typed-sentence views in a browser, and axe-core on every page."""

import pytest
from playwright.sync_api import expect

from tests.annotate.analyses.heads.conftest import MARKUP
from tests.support.browser import serious_findings

pytestmark = [pytest.mark.browser, pytest.mark.django_db(transaction=True)]
SENTENCE = "The ship sailed north after the war"


def own_weights(folder):
    """[layer][head, from, to], from the library's own forward pass."""
    from transformers import AutoModelForCausalLM, AutoTokenizer

    model = AutoModelForCausalLM.from_pretrained(folder, attn_implementation="eager")
    ids = AutoTokenizer.from_pretrained(folder)(SENTENCE, return_tensors="pt").input_ids
    return [layer[0].detach() for layer in model(ids, output_attentions=True).attentions]


def settled(page):
    page.wait_for_function("() => !document.querySelector('[aria-busy=true]')")


def test_a_typed_sentence_shows_the_models_own_weights(
    live_server, new_page, imported, results, folder, researcher, probe_worker
):
    job, weights = imported(results("attention")), own_weights(folder / "tiny")
    page = new_page(live_server.url, "researcher1")
    page.goto(f"/analyses/{job.pk}/heads/0/1/")
    page.get_by_role("link", name="Type a sentence").click()
    page.get_by_label("Sentence, of up to").fill(SENTENCE)
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Layer 0, head 1").wait_for()

    page.get_by_role("button", name="Layer 1, head 3").click()
    page.keyboard.press("ArrowDown")
    page.get_by_role("link", name="Layer 2, head 3").wait_for()
    chosen = page.get_by_role("button", name="Layer 2, head 3")
    expect(chosen).to_have_attribute("aria-pressed", "true")
    ink = chosen.locator("canvas").evaluate(
        "canvas => canvas.getContext('2d').getImageData(1, 4, 1, 1).data[3]"
    )
    assert ink / 255 == pytest.approx(float(weights[2][3, 4, 1]), abs=0.005)

    page.get_by_role("group", name="The token that attends").get_by_role("button").nth(4).click()
    page.get_by_role("group", name="The token attended to").get_by_role("button").nth(1).click()
    texts = page.locator("#products dd").all_text_contents()
    total, score, weight = (float(text.replace("−", "-")) for text in texts)
    assert weight == pytest.approx(float(weights[2][3, 4, 1]), abs=0.001)
    assert total / 8**0.5 == pytest.approx(score, abs=0.01)
    assert page.locator("#products tbody tr").count() == 8
    assert serious_findings(page) == []

    page.reload()
    page.get_by_role("link", name="Layer 2, head 3").wait_for()
    page.get_by_label("Sentence, of up to").fill("ship " * 70)
    page.keyboard.press("Enter")
    page.get_by_text("attention is drawn for at most 64").wait_for()
    expect(page.locator("#views")).to_be_hidden()
    page.get_by_label("Sentence, of up to").fill(MARKUP)
    page.keyboard.press("Enter")
    page.locator("#views").wait_for()
    assert page.locator("#one-head .from").text_content() == MARKUP.replace(" ", "␣")


def test_every_page_draws_its_charts_and_passes_axe(
    live_server, new_page, imported, results, admin
):
    attention, recall = (imported(results(name)).pk for name in ("attention", "recall"))
    page = new_page(live_server.url, "admin1", viewport={"width": 1440, "height": 2400})
    addresses = {
        f"{attention}/": 4,
        f"{attention}/heads/1/1/": 4,
        f"{recall}/?relation=1": 6,
        f"{recall}/facts/0/0/": 2,
        "profile/": 1,
    }
    for number, (address, charts) in enumerate(addresses.items()):
        page.emulate_media(color_scheme="dark" if number % 2 else "light")
        page.goto(f"/analyses/{address}")
        settled(page)
        assert page.locator(".picture > svg").count() == charts, address
        assert serious_findings(page) == [], address
