"""Tables as GitHub's Markdown."""

import re

from fairjax.reporting.markup import one_line
from fairjax.reporting.tables import Summary, Table

# An underscore inside a word starts no emphasis, and metric names are easier to read as they are.
_SPECIAL = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])")
_LIST_MARK = re.compile(r"^(\d*)([-+.)])(?= )")


def render(summary: Summary) -> str:
    notes = (_LIST_MARK.sub(r"\1\\\2", _escape(note)) for note in summary.notes)
    return "\n".join([*map(_table, summary.tables), *(f"- {note}" for note in notes)]) + "\n"


def _table(table: Table) -> str:
    rule = [":--" if n < table.text_columns else "--:" for n in range(len(table.header))]
    rows = [list(map(_escape, table.header)), rule]
    for line in table.lines:
        first, *rest = map(_escape, line.cells)
        rows.append(["&emsp;" * line.minor + first, *rest])
    return f"### {_escape(table.title)}\n\n" + "".join(f"| {' | '.join(row)} |\n" for row in rows)


def _escape(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", one_line(text))
