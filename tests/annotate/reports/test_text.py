"""Users' text stays text in pages, SVG, CSV and LaTeX."""

import csv
import io
import re
from xml.etree import ElementTree

import pytest

from annotate.reports.latex import escape
from tests.support import factories, studies
from tests.support.studies import key_tasks, pattern, submit

MARKUP = '=1+1 </text><script>x()</script> & "constructor\\" Seán 中文'


def test_names_and_descriptions_stay_text(people, pages, researcher, page):
    study = studies.study(factories.run(keys=1, model=MARKUP), name=MARKUP)
    submit(key_tasks(study)[0], people[0], pattern(description=MARKUP))

    def compared(**query):
        return pages(researcher).get("/studies/compare/", {"study": study.pk} | query)

    for text in (page(study, "keys").text, page(study, "paper").text, compared().text):
        assert "&lt;script&gt;x()" in text
        assert "<script>x()" not in text
    drawing = ElementTree.fromstring(compared(figure="comparison.svg").content)
    assert MARKUP in [text.text for text in drawing.findall(".//{*}text")]
    assert not drawing.findall(".//{*}script")
    sheet = compared(figure="comparison.csv").content
    assert sheet.startswith(b"\xef\xbb\xbf")
    assert list(csv.reader(io.StringIO(sheet.decode("utf-8-sig"))))[1][0] == f"'{MARKUP}"


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("a_b & 50% #1 $x", r"a\_b \& 50\% \#1 \$x"),
        (r"\input{x}", r"\textbackslash{}input\{x\}"),
        ("^^5c~", r"\textasciicircum{}\textasciicircum{}5c\textasciitilde{}"),
        ("org--model", r"org-{\kern0pt}-model"),
        ("two\n\nlines\x07", "two lines"),
        ("α = −0.2, Seán", r"$\alpha$ = $-$0.2, Seán"),
    ],
)
def test_latex_escapes(text, written):
    assert escape(text) == written


def test_a_models_name_cannot_end_the_caption_or_run_a_command(people, page):
    study = studies.study(factories.run(keys=1, model="}\\input{secret}%\n\\end{table}"))
    submit(key_tasks(study)[0], people[0], pattern())
    for name in ("table.tex", "text.tex"):
        text = page(study, "paper", file=name).text
        assert r"\}\textbackslash{}input\{secret\}\% \textbackslash{}end\{table\}" in text
        assert r"\input" not in text
        assert not re.search(r"[^\\\n]%", text)
