import re
from urllib.parse import urlsplit

import pytest
from markdown_it import MarkdownIt

from tests.needs import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def links(page):
    """Each link or image in the project, as its file and anchor."""
    for token in tokens(page):
        for child in token.children or ():
            address = urlsplit(child.attrGet("href") or child.attrGet("src") or "")
            if not address.scheme and (address.path or address.fragment):
                yield (page.parent / (address.path or page.name)).resolve(), address.fragment


def anchors(page):
    """As GitHub names a page's headings."""
    found = tokens(page)
    titles = [found[n + 1].content for n, token in enumerate(found) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_and_anchors_resolve(page):
    broken = [
        f"{file}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_the_readme_links_to_every_page():
    assert set(PAGES[1:]) <= {file for file, _ in links(PAGES[0])}
