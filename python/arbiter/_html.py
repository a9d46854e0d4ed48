"""The pieces of what a notebook shows. All text is escaped here, since it may be a stranger's."""

import html
from collections.abc import Mapping, Sequence

MOST_ROWS = 40
MOST_CHARACTERS = 300


def text(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, float):
        return f"{value:.5g}"
    words = str(value)
    return html.escape(words if len(words) <= MOST_CHARACTERS else words[:MOST_CHARACTERS] + "…")


def heading(title: str) -> str:
    return f'<p style="margin:1em 0 0.2em"><strong>{text(title)}</strong></p>'


def paragraph(words: str) -> str:
    return f'<p style="margin:0.3em 0;overflow-wrap:anywhere">{text(words)}</p>'


def preformatted(lines: str) -> str:
    return f'<pre style="white-space:pre-wrap">{html.escape(lines)}</pre>'


def table(columns: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """The first rows of a table, and the number of the rest."""

    def line(tag: str, cells: Sequence[object]) -> str:
        style = "text-align:left;padding:0.2em 0.7em"
        return (
            "<tr>" + "".join(f'<{tag} style="{style}">{text(it)}</{tag}>' for it in cells) + "</tr>"
        )

    body = "".join(line("td", row) for row in rows[:MOST_ROWS])
    rest = paragraph(f"and {len(rows) - MOST_ROWS} more rows") if len(rows) > MOST_ROWS else ""
    return f"<table><thead>{line('th', columns)}</thead><tbody>{body}</tbody></table>{rest}"


def records(rows: Sequence[Mapping[str, object]]) -> str:
    """A table with a column for each key that has a value in some row."""
    filled = {key for row in rows for key, value in row.items() if value not in (None, "")}
    columns = [key for key in dict.fromkeys(key for row in rows for key in row) if key in filled]
    return table(columns, [[row.get(key) for key in columns] for row in rows])


def block(*parts: str) -> str:
    # The classes keep a notebook from typesetting `$...$` in a name as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
