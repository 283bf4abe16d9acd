"""Driving the labelling screen with Playwright, as an annotator would.

screen = Screen(page).open(study_id)
screen.label({"description": "Ends in a year", "kind": "shallow", "rows": [0, 4, 7]})
"""

KEYS = {
    "shallow": "s",
    "semantic": "m",
    "wording": "w",
    "word_piece": "p",
    "syntax": "y",
    "word_class": "c",
    "topic": "t",
}
_SETTLED = '#screen[data-assignment][aria-busy="false"]'


class Screen:
    """Rows are named by their number in the API, which is their place unless they are grouped."""

    def __init__(self, page):
        self.page = page

    def open(self, study_id, path=""):
        self.page.goto(f"/label/{study_id}/{path}")
        return self.wait()

    def wait(self, other_than=None):
        """Until a key is on view, or another page is: all done, or the history."""
        key = f'{_SETTLED}:not([data-assignment="{other_than}"])'
        self.page.locator(f"{key}, body:not(.labelling)").wait_for()
        return self

    @property
    def finished(self):
        """Whether the screen has been left, for want of keys."""
        return not self.page.locator("#screen").count()

    @property
    def assignment(self):
        return self.page.locator("#screen").get_attribute("data-assignment")

    @property
    def practice(self):
        return self.page.locator("#screen").get_attribute("data-practice") == "true"

    def texts(self):
        """The prefixes, from the top down."""
        return self.page.locator("#grid .line").all_text_contents()

    def row(self, row):
        return self.page.locator(f'[data-row="{row}"]')

    def cell(self, row, pattern=0):
        return self.page.locator(f"#tick-{row}-{pattern}")

    def ticked(self, pattern=0):
        cells = self.page.locator(f'.body [data-column="{pattern}"][aria-selected="true"]')
        return sorted(cells.evaluate_all("all => all.map(c => +c.parentNode.dataset.row)"))

    def description(self, pattern=0):
        return self.page.get_by_label(f"Description of pattern {pattern + 1}", exact=True)

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def add(self, pattern):
        """Write one more pattern: a description, rows, and a kind or a basis."""
        place = self.page.locator("#patterns > li").count() - 1
        for row in pattern["rows"]:
            self.cell(row, place).click()
        self.press(KEYS[pattern.get("basis") or pattern["kind"]])
        self.page.keyboard.insert_text(pattern["description"])
        self.press("Enter")

    def saved(self):
        self.page.locator('#status[data-state="saved"]').wait_for()

    def submit(self):
        """Submit what is written, or "no pattern". Waits for the next key, or for feedback."""
        current = self.assignment
        practice = self.practice
        self.press("Control+Enter")
        if self.page.locator("#none-dialog").is_visible():
            self.press("Enter")
        if practice:
            self.page.locator(f"{_SETTLED} #feedback").wait_for()
        else:
            self.wait(other_than=current)

    def go_on(self):
        """From a practice key's feedback to the next key."""
        current = self.assignment
        self.page.get_by_role("button", name="Continue").click()
        self.wait(other_than=current)

    def label(self, *patterns):
        """Answer the key on view and go on to the next. No patterns means "no pattern"."""
        for pattern in patterns:
            self.add(pattern)
        self.submit()
        if self.page.locator("#feedback").is_visible():
            self.go_on()

    def skip(self, reason="Cannot read it"):
        current = self.assignment
        self.press("x")
        self.page.get_by_label("Reason").fill(reason)
        self.press("Enter")
        self.wait(other_than=current)
