"""A key and a run as HTML for a notebook. It has no script, and no style beyond its own tags."""

from collections.abc import Iterable, Sequence
from html import escape

from mining.records import Trigger

_LAST_TOKENS = 40
_LEFT, _RIGHT = "text-align:left", "text-align:right"


def key_html(title: str, triggers: Sequence[Trigger], sign: int) -> str:
    """The triggers aligned on their last token, shaded by the coefficient of each token."""
    if not triggers:
        return f"<p><b>{escape(title)}</b> has no trigger in this corpus.</p>"
    strongest = max(abs(trigger.coefficient) for trigger in triggers) or 1.0
    rows = [
        f"<td>{rank}</td><td>{trigger.coefficient:.2f}</td>"
        f'<td style="{_RIGHT};white-space:pre-wrap">{_shaded(trigger, sign * strongest)}</td>'
        f'<td style="{_LEFT};opacity:.7">{escape(_visible(trigger.next_token or ""))}</td>'
        for rank, trigger in enumerate(triggers)
    ]
    head = f'<th>Rank</th><th>Coefficient</th><th style="{_RIGHT}">Prefix</th><th>Next</th>'
    return _table(title, [head, *rows])


def run_html(title: str, facts: dict[str, str]) -> str:
    cell = f'<th style="{_LEFT}">{{}}</th><td style="{_LEFT}">{{}}</td>'
    return _table(title, (cell.format(escape(name), escape(fact)) for name, fact in facts.items()))


def link_html(text: str, address: str) -> str:
    return f'<p><a href="{escape(address)}">{escape(text)}</a></p>'


def _table(title: str, rows: Iterable[str]) -> str:
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    # Or Jupyter would typeset the text between two dollar signs.
    opening = '<table class="tex2jax_ignore mathjax_ignore">'
    return f'{opening}<caption style="{_LEFT}"><b>{escape(title)}</b></caption>{body}</table>'


def _shaded(trigger: Trigger, strongest: float) -> str:
    first = max(len(trigger.offsets) - _LAST_TOKENS, 0)
    *pieces, last = trigger.pieces(first)
    texts = [*map(escape, pieces), f"<b>{escape(_visible(last))}</b>"]
    spans = (
        text
        if value is None
        else f'<span title="{value:.2f}" style="background:'
        f'rgba(255,150,0,{0.7 * min(max(value / strongest, 0), 1):.2f})">{text}</span>'
        for text, value in zip(texts, trigger.known_coefficients(first), strict=True)
    )
    return "…" * bool(first) + "".join(spans)


def _visible(token: str) -> str:
    blank = token.replace(" ", "␣") if token.isspace() else token
    return blank.replace("\n", "↵").replace("\t", "→")
