"""From an Altair chart to SVG and PNG, with no browser and no network."""

import json
import re
from functools import lru_cache
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from annotate.figures.theme import CONFIG

_SVG = "http://www.w3.org/2000/svg"
_PNG_SCALE = 3
# The renderer cannot write links, so a mark's address travels after this in its description.
_LINK = "\ue000"
_LOCAL_PATH = re.compile(r"/(?![/\\])\S*")
_NOT_IN_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")

ElementTree.register_namespace("", _SVG)


def describe(text: str, href: str | None = None) -> str:
    """For a mark's `description` channel: its tooltip and spoken name, and the page it opens."""
    return f"{text}{_LINK}{href or ''}"


def printable(text: str) -> str:
    """Tokens can hold control characters, which XML cannot. Show their symbols instead."""
    return _NOT_IN_XML.sub(lambda m: chr(0x2400 + ord(m[0])) if m[0] < " " else "\ufffd", text)


def svg(chart: Any, title: str, *, links: bool = False) -> bytes:
    root = ElementTree.fromstring(_render(_specification(chart)))
    for parent in list(root.iter()):
        # The content security policy refuses style attributes.
        parent.attrib.pop("style", None)
        # A layer with no marks would be announced as a picture with no name.
        if parent.get("role") == "graphics-symbol" and not parent.get("aria-label"):
            del parent.attrib["role"]
            parent.attrib.pop("aria-roledescription", None)
        for place, child in enumerate(parent):
            if _LINK in child.get("aria-label", ""):
                parent[place] = _named_mark(child, links)
    root.set("role", "group")
    root.set("aria-label", printable(title))
    drawn: bytes = ElementTree.tostring(root, encoding="utf-8")
    return drawn


def png(chart: Any) -> bytes:
    import vl_convert

    return vl_convert.svg_to_png(_render(_specification(chart)), ppi=72 * _PNG_SCALE)


def _specification(chart: Any) -> str:
    # Checking against the schema takes longer than drawing. The tests do it instead.
    specification = _printable_throughout(chart.to_dict(validate=False))
    return json.dumps(specification | {"config": CONFIG}, allow_nan=False)


@lru_cache(maxsize=64)
def _render(specification: str) -> str:
    # Imported late: it carries a JavaScript engine, which most processes never need.
    import vl_convert

    return vl_convert.vegalite_to_svg(specification, allowed_base_urls=[])


def _printable_throughout(value: Any) -> Any:
    if isinstance(value, str):
        return printable(value)
    if isinstance(value, dict):
        return {name: _printable_throughout(entry) for name, entry in value.items()}
    if isinstance(value, list | tuple):
        return [_printable_throughout(entry) for entry in value]
    return value


def _named_mark(mark: Element, links: bool) -> Element:
    text, _, href = mark.attrib["aria-label"].rpartition(_LINK)
    mark.set("aria-label", text)
    ElementTree.SubElement(mark, f"{{{_SVG}}}title").text = text
    if not (links and _LOCAL_PATH.fullmatch(href)):
        return mark
    link = Element(f"{{{_SVG}}}a", {"href": href, "aria-label": text})
    link.append(mark)
    return link
