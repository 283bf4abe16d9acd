"""Template filters and tags that every page has."""

from math import floor, log10

from django import template
from django.template.loader import render_to_string
from django.utils.safestring import SafeString
from markdown_it import MarkdownIt

from annotate.stats import estimate

register = template.Library()
# Raw HTML stays text, and no image is fetched from elsewhere.
_markdown = MarkdownIt("js-default").disable("image")


@register.filter
def markdown(text: str) -> SafeString:
    return SafeString(_markdown.render(text))


@register.filter
def percent(share: float | None, digits: int = 0) -> str:
    return f"{share:.{digits}%}" if isinstance(share, int | float) else "–"


@register.filter
def rate(share: float | None) -> str:
    """A percentage that keeps two figures of a rare event."""
    if not isinstance(share, int | float):
        return "–"
    return percent(share, max(1, -floor(log10(share)) - 1) if share > 0 else 0)


@register.filter
def signed(number: float | None, style: str = ".2f") -> str:
    return estimate.signed(number, style) if isinstance(number, int | float) else "–"


@register.filter
def duration(seconds: float | None) -> str:
    if not isinstance(seconds, int | float):
        return "–"
    whole = round(seconds)
    if whole < 90:
        return f"{whole} s"
    minutes = round(whole / 60)
    return f"{minutes} min" if minutes < 90 else f"{minutes // 60} h {minutes % 60} min"


@register.filter
def token(text: str | None) -> str:
    """A token's text, with its spaces and line breaks made visible."""
    return (text or "").translate({32: "␣", 10: "↵", 13: "↵", 9: "⇥"})


@register.filter
def one_line(text: str) -> str:
    return text.replace("\n", "↵")


@register.simple_block_tag(takes_context=True)
def paged_table(context: template.RequestContext, content: str, label: str, style: str = "") -> str:
    """A table round the rows of `page`, with links to the other pages."""
    parts = {"page": context["page"], "content": content, "label": label, "style": style}
    return render_to_string("web/paged_table.html", parts, context.request)
