"""The tables that end a command."""

import io
import sys
from collections.abc import Iterable, Iterator, Sequence

import rich.table
from rich import box
from rich.console import Console

from fairjax.reporting import columns, remarks, tables
from fairjax.reporting.summary import Row

_MOST_NOTICES = 20


def plain_console(stderr: bool = False) -> Console:
    """A console that prints users' text as it is, never as markup."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name may not fit the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def warn(notices: Iterable[str]) -> None:
    console = plain_console(stderr=True)
    for notice in notices:
        console.print(f"Warning: {notice}", soft_wrap=True)


def print_summary(rows: Sequence[Row], console: Console) -> None:
    """A table for each attribute, and what each method was allowed to see."""
    show(tables.summarize(rows, columns.SETS["brief"]), console)


def show(summary: tables.Summary, console: Console) -> None:
    for table in summary.tables:
        console.print(f"\n{table.title}", style="bold", soft_wrap=True)
        drawn = _draw(table)
        # At its full width even in a narrow terminal, where rich would cut digits off.
        drawn.width = console.measure(drawn, options=console.options.update_width(10_000)).maximum
        console.print(drawn, crop=False)
    console.print("", *summary.notes, sep="\n", soft_wrap=True)


def notices(rows: Sequence[Row]) -> Iterator[str]:
    """The first distinct notices, with the runs that they concern."""
    found = remarks.notices(rows)
    yield from found[:_MOST_NOTICES]
    if len(found) > _MOST_NOTICES:
        yield f"{len(found) - _MOST_NOTICES} more notices are in report.html."


def _draw(table: tables.Table) -> rich.table.Table:
    drawn = rich.table.Table(
        box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1)
    )
    for number, title in enumerate(table.header):
        drawn.add_column(title, justify="left" if number < table.text_columns else "right")
    for (first, *rest), minor in table.lines:
        drawn.add_row("  " * minor + first, *rest, style="dim" if minor else None)
    return drawn
