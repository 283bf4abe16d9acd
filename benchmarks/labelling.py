"""What labelling costs, on the real screen in Chromium against `keylore serve`.

The page itself counts the actions: one for each key pressed, each click and each drag. Moving the
pointer, holding a modifier and typing characters into a field are not counted. The script knows
each answer beforehand and makes no slips, so a person needs at least as many.
"""

import json
import os
import re
import statistics
from collections.abc import Iterator
from typing import Any

from playwright.sync_api import Browser, Page, sync_playwright

from benchmarks import harness
from mining.records import KeyRecord
from tests.support import factories, studies
from tests.support.browser import launch, sign_in
from tests.support.processes import Installation
from tests.support.screen import KEYS, Screen

APPENDIX = "1,1,1,1,1,1,-,1,1,1,1,1,1,1,2,1,-,1,-,1,1+2,1,1+2,1,1+2"
"""The worked example of Geva et al. 2021: pattern 1 is shallow, and pattern 2 semantic."""

WATCH = """
window.actions = 0;
window.waits = [];
let submitted = null;
addEventListener("pointerdown", () => actions++, true);
addEventListener("keydown", (event) => {
  if (["Control", "Shift", "Alt", "Meta"].includes(event.key)) return;
  const typed = event.key.length === 1 && !event.ctrlKey && event.target.matches("input, textarea");
  if (!typed) actions++;
  if (event.ctrlKey && event.key === "Enter") submitted = event.timeStamp;
}, true);
new MutationObserver(() => {
  // A timer set from an animation frame fires once that frame has been drawn.
  const since = submitted;
  if (since) requestAnimationFrame(() => setTimeout(() => waits.push(performance.now() - since)));
}).observe(document, { subtree: true, attributeFilter: ["data-assignment"] });
"""

Key = dict[str, Any]


class Annotator:
    """Enters known answers, with the rows grouped by last word if `grouped`."""

    def __init__(self, page: Page, study: Any, *, grouped: bool = False) -> None:
        self.page, self.screen = page, Screen(page).open(study.pk)
        self.selecting = 0
        if grouped:
            self.screen.press("l")
            self.selecting = self.actions()

    def actions(self) -> int:
        return int(self.page.evaluate("actions"))

    def answer(self, keys: list[Key], *, drag: bool = True) -> None:
        """Answer the key on view, which is one of `keys`."""
        texts = self.screen.texts()
        key = next(key for key in keys if sorted(key["prefixes"]) == sorted(texts))
        for place, pattern in enumerate(key["patterns"]):
            wanted = {key["prefixes"][rank] for rank in pattern["ranks"]}
            before = self.actions()
            self._select(place, texts, [text in wanted for text in texts], pattern, drag)
            self.selecting += self.actions() - before
            self.screen.press(KEYS[pattern["basis"] or pattern["kind"]])
            self.page.keyboard.insert_text(pattern["description"])
        self.screen.submit()

    def _select(
        self, place: int, texts: list[str], wanted: list[bool], pattern: Key, drag: bool
    ) -> None:
        """Start from no rows, all rows or a search for a word of the description, then correct."""
        # The keyboard needs two more keys, out of the last description and on to the new pattern.
        across = ["Enter", "ArrowRight"] if place else []
        starts: list[tuple[list[str], str, list[bool]]] = [
            ([], "", [False] * len(texts)),
            ([*across, "a"], "", [True] * len(texts)),
        ]
        for word in re.findall(r"\w{4,}", pattern["description"]):
            found = [word.lower() in text.lower() for text in texts]
            starts.append(([*across, "/"], word, found))
        keys, word, ticked = min(
            starts, key=lambda s: len(s[0]) + bool(s[1]) + len(list(_runs(s[2], wanted, drag)))
        )
        self.screen.press(*keys)
        if word:
            self.page.keyboard.type(word)
            self.screen.press("Enter")
        cells = self.page.locator(f'.body [data-column="{place}"]')
        for first, last in _runs(ticked, wanted, drag):
            cells.nth(first).hover()
            self.page.mouse.down()
            cells.nth(last).hover()
            self.page.mouse.up()


def _runs(ticked: list[bool], wanted: list[bool], drag: bool) -> Iterator[tuple[int, int]]:
    """The first and last row of each click or drag that turns `ticked` into `wanted`."""
    row = 0
    while row < len(wanted):
        last = row
        if ticked[row] != wanted[row]:
            while drag and last + 1 < len(wanted) and wanted[last + 1] == wanted[row]:
                last += 1
            yield row, last
        row = last + 1


def make_study(keys: list[Key]) -> Any:
    records = [
        KeyRecord(n % 12, n, [factories.trigger_record(text) for text in key["prefixes"]], [])
        for n, key in enumerate(keys)
    ]
    return studies.study(factories.run(layers=12, records=records), annotators_per_key=5)


def check_stored(study: Any, keys: list[Key], count: int) -> None:
    """Actions count for nothing unless the database ends up with the intended answers."""
    from annotate.studies.answers import counted_answers

    index = dict(study.tasks.values_list("id", "key__index"))
    answers = [answer for found in counted_answers(study).values() for answer in found]
    if len(answers) != count:
        raise SystemExit(f"{len(answers)} answers were stored, not {count}.")
    for answer in answers:
        if [p._asdict() for p in answer.patterns] != keys[index[answer.task_id]]["patterns"]:
            raise SystemExit(f"The stored answer is not the one entered: {answer.patterns}")


def appendix_actions(page: Page, prefixes: list[str]) -> int:
    """On prefixes whose endings give no help, and with no luck from neighbouring rows."""
    cells = APPENDIX.split(",")
    patterns = [
        studies.pattern(kind, [n for n, cell in enumerate(cells) if mark in cell], mark)
        for mark, kind in (("1", "shallow"), ("2", "semantic"))
    ]
    # Twice, so that the page and its count are still there after the answer.
    keys = [{"prefixes": prefixes, "patterns": patterns}] * 2
    study = make_study(keys)
    annotator = Annotator(page, study)
    annotator.answer(keys, drag=False)
    check_stored(study, keys, 1)
    return annotator.actions()


def selection_actions(pages: list[Page], keys: list[Key]) -> list[int]:
    """For each annotator, since each gets the rows in another order."""
    study, counts = make_study(keys), []
    for page in pages:
        annotator = Annotator(page, study, grouped=True)
        for _ in keys:
            annotator.answer(keys)
        counts.append(annotator.selecting)
    check_stored(study, keys, len(pages) * len(keys))
    return counts


def next_key_ms(page: Page, study: Any, keys: list[Key], count: int) -> list[float]:
    annotator = Annotator(page, study, grouped=True)
    for done in range(1, count + 1):
        annotator.answer(keys)
        while page.evaluate("waits.length") < done:
            page.wait_for_timeout(10)
    check_stored(study, keys, count)
    return list(page.evaluate("waits"))


def page_kb(browser: Browser, signed_in: Page, url: str, study: Any) -> float:
    """All that a browser with an empty cache fetches for its first key, headers included."""
    page = browser.new_page(base_url=url, storage_state=signed_in.context.storage_state())
    requests = []
    page.on("request", lambda request: requests.append(request))
    Screen(page).open(study.pk)
    page.wait_for_load_state("networkidle")
    sizes = [request.sizes() for request in requests]
    return sum(size["responseBodySize"] + size["responseHeadersSize"] for size in sizes) / 1000


def read_keys(text: str) -> list[Key]:
    return [
        {
            "prefixes": key["prefixes"],
            "patterns": [
                studies.pattern(
                    p["kind"],
                    [row - 1 for row in p["rows"]],
                    p["description"],
                    p["basis"].replace(" ", "_"),
                )
                for p in key["patterns"]
            ],
        }
        for key in json.loads(text)["keys"]
    ]


def main() -> None:
    args = harness.arguments(__doc__).parse_args()
    keys = read_keys(harness.data_file(args, "labelled-keys.json").read_text(encoding="utf-8"))
    # Playwright's event loop makes Django believe that this is asynchronous.
    os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "1"
    with (
        harness.installation() as home,
        Installation(home / "server", KEYLORE_HOME=home) as lab,
        sync_playwright() as playwright,
    ):
        lab.serve("--no-worker")
        browser, pages = launch(playwright), []
        for number in range(1 if args.quick else 3):
            pages.append(browser.new_page(base_url=lab.url))
            pages[-1].set_viewport_size({"width": 1440, "height": 900})
            pages[-1].add_init_script(f"{{{WATCH}}}")
            sign_in(pages[-1], factories.user(f"annotator{number}").username)
        appendix = appendix_actions(pages[0], keys[8]["prefixes"])
        selections = selection_actions(pages, keys)
        many = keys * (1 if args.quick else 10)
        study = make_study(many)
        waits = next_key_ms(pages[0], study, many, 4 if args.quick else 31)
        patterns = [pattern for key in keys for pattern in key["patterns"]]
        figures = {
            "appendix_actions": appendix,
            "selection_actions": max(selections),
            "next_key_ms": statistics.median(waits),
            "page_kb": page_kb(browser, pages[0], lab.url, study),
            "patterns": len(patterns),
            "single_ticks": sum(len(pattern["ranks"]) for pattern in patterns),
            "selection_actions_by_annotator": selections,
            "next_key_range_ms": harness.spread(waits),
            "keys_in_timed_study": len(many),
        }
    harness.report(figures, args.json)


if __name__ == "__main__":
    main()
