"""Tables as LaTeX, to `\\input` in a document that loads booktabs and longtable."""

import re

from fairjax.reporting.markup import one_line
from fairjax.reporting.tables import Summary, Table

_LONGEST_FLOAT = 40  # Lines. A longer table has to break across pages.
_COMPACT = r"\footnotesize\setlength{\tabcolsep}{3pt}"  # Fits the default columns on a page.
_ESCAPES = str.maketrans(
    {
        **{mark: f"\\{mark}" for mark in "&%$#_{}"},
        # At the start of a row, these would be read as arguments of the command before it.
        **{mark: f"{{{mark}}}" for mark in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
        "±": r"$\pm$",
        "≤": r"$\leq$",
        "≥": r"$\geq$",
    }
)


def render(summary: Summary) -> str:
    notes = [rf"\noindent {_escape(note)}\par" for note in summary.notes]
    parts = [r"% Needs \usepackage{booktabs,longtable}.", *map(_table, summary.tables)]
    return "\n\n".join([*parts, "\n".join(notes)]) + "\n"


def _table(table: Table) -> str:
    texts = table.text_columns
    layout = "@{}" + "l" * texts + "r" * (len(table.header) - texts) + "@{}"
    caption = rf"\caption{{{_escape(table.title)}}}"
    head = [r"\toprule", " & ".join(map(_escape, table.header)) + r" \\", r"\midrule"]
    body = []
    for cells, minor in table.lines:
        numbers = (_escape(cell).replace("-", "$-$") for cell in cells[texts:])
        body.append(
            r"\quad " * minor + " & ".join([*map(_escape, cells[:texts]), *numbers]) + r" \\"
        )
    if len(body) > _LONGEST_FLOAT:
        start = [rf"{{{_COMPACT}\begin{{longtable}}{{{layout}}}", caption + r" \\"]
        start += [*head, r"\endfirsthead", *head, r"\endhead"]
        end = [r"\end{longtable}}"]
    else:
        start = [r"\begin{table}[htbp]", rf"\centering{_COMPACT}", caption]
        start += [rf"\begin{{tabular}}{{{layout}}}", *head]
        end = [r"\end{tabular}", r"\end{table}"]
    return "\n".join([*start, *body, r"\bottomrule", *end])


def _escape(text: str) -> str:
    # Two hyphens would join into a dash.
    return re.sub("-(?=-)", "-{}", one_line(text).translate(_ESCAPES))
