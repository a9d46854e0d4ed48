"""Tables for a paper, as pdfLaTeX, a Markdown parser and Python's `csv` read them."""

import csv
import io
import json
import string
import unicodedata

import pytest
from latex import compile_latex
from markdown_it import MarkdownIt

HOSTILE = [
    r"\input{secret}",
    r"\end{tabular}\end{table}",
    "^^5cinput secret",
    "[1cm] first",
    "* 100% R&D #1 $x_1^2$ ~ {",
    "a | b \\| c \\",
    "<script>alert(1)</script> &amp;",
    "[link](https://example.org) www.example.org `code` **bold** ~~gone~~",
    "=1+1",
    "@SUM(A1)",
    "-2+3",
    "+cmd",
    'say "no", twice',
    "Łódź, Größe, señor, Þór, «ą»",
    "re\u0301sume\u0301",
    "α ≤ β ± 5 µs",
    "精度 Точность دقة 🙂",
    string.punctuation,
]
EVERY_LATIN = ["".join(map(chr, range(start, start + 16))) for start in range(0xA1, 0x181, 16)]
SYMBOLS = ["".join(map(chr, range(start, start + 16))) for start in (0x391, 0x3A3, 0x3B1, 0x3C1)]
TITLE = r"\input{secret} 50% & 精度 ą é [x]"


@pytest.fixture(scope="module")
def show(arbiter, tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper")
    labels = HOSTILE + EVERY_LATIN + SYMBOLS + ["two\nlines \x1b[31m \u202e"] + ["many"] * 60
    rows = [json.dumps({"label": label, "value": -0.5}) for label in labels]
    (folder / "rows.jsonl").write_text("\n".join(rows))
    settings = {"title": TITLE, "note": r"\par}% - not a list"}
    sheet = {"uses": "report.sheet", "in": {"rows": "inputs.rows"}, "with": settings}
    plan = {"inputs": {"rows": "rows.jsonl"}, "stages": {"sheet": sheet}}
    (folder / "plan.yaml").write_text(json.dumps(plan, ensure_ascii=False), encoding="utf-8")
    arbiter(folder, "run", "plan.yaml")
    return lambda name: arbiter(folder, "show", "--format", name)


@pytest.mark.parametrize("preamble", ["", r"\usepackage[T1]{fontenc}"])
def test_the_latex_compiles_and_prints_text_as_text(show, tmp_path, preamble):
    (tmp_path / "secret.tex").write_text("LEAKED")
    wide = r"\AtBeginDocument{\pdfpagewidth=200cm}"
    text = compile_latex(show("latex"), tmp_path, preamble + wide)
    text = unicodedata.normalize("NFC", text).replace(" ", "")
    assert "LEAKED" not in text
    for printed in [r"\input{secret}", r"\end{tabular}", "[1cm]", "100%R&D#1", "[U+7CBE]", "α≤β±5"]:
        assert printed in text
    assert text.count("many") == 60
    assert "asserted" in text


def test_markdown_gives_each_cell_as_plain_text(show):
    tokens = MarkdownIt("gfm-like").parse(show("markdown"))
    cells = [tokens[at + 1] for at, token in enumerate(tokens) if token.type == "td_open"]
    assert {child.type for cell in cells for child in cell.children} == {"text"}
    texts = ["".join(child.content for child in cell.children) for cell in cells]
    assert texts[::2][: len(HOSTILE)] == [f"{text}‡" for text in HOSTILE]
    assert all(text.startswith("-0.5") and text.endswith("‡") for text in texts[1::2])


def test_csv_gives_a_spreadsheet_numbers_and_text_but_no_formula(show):
    rows = list(csv.DictReader(io.StringIO(show("csv"))))
    guarded = [f"'{text}" if text[0] in "=+-@" else text for text in HOSTILE]
    assert [row["label"] for row in rows[: len(HOSTILE)]] == guarded
    assert {(float(row["value"]), row["value (basis)"]) for row in rows} == {(-0.5, "asserted")}
