"""Merges work directories into tables and a page: `python -m fairjax.report runs/a runs/b`."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from fairjax.arguments import Parser, as_program, exit_status
from fairjax.errors import InputError, listing
from fairjax.paths import locate

if TYPE_CHECKING:
    from fairjax.reporting.merge import Merged

_MOST_MISSING = 10


def _parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = Parser(
        prog="python -m fairjax.report",
        description="Merges work directories into report.html, tables.md and tables.tex.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("workdirs", nargs="+", metavar="WORKDIR", help="is only read")
    add("--output", type=Path, default="report", metavar="DIR", help="(default: report)")
    add(
        "--format",
        choices=("terminal", "markdown", "latex"),
        default="terminal",
        help="of the tables on standard output (default: terminal)",
    )
    add(
        "--metrics",
        metavar="A,B",
        help="metrics of results.csv, or sets of them: brief, images, compas, iffair, all",
    )
    add("--methods", metavar="A,B", help="the labels to show (default: all)")
    add("--svg", action="store_true", help="also save each plot as a file under DIR/plots")
    return parser.parse_intermixed_args(argv)


def _read(paths: Sequence[str], methods: str | None) -> Merged:
    from fairjax.reporting import folders
    from fairjax.reporting.merge import merge, only_methods

    try:
        stored = [folders.read_workdir(locate(path)) for path in paths]
    except OSError as error:
        raise InputError(f"{error}. Make that readable, or leave its directory out.") from None
    if methods is not None:
        stored = only_methods(stored, [label.strip() for label in methods.split(",")])
    merged = merge(stored)
    if not merged.rows:
        raise InputError(f"No run has finished in {listing(paths)}. Run fairjax.main to its end.")
    return merged


def _run(arguments: argparse.Namespace) -> None:
    from fairjax.reporting import columns, folders, latex, markdown, output, page, tables, terminal

    chosen = None if arguments.metrics is None else columns.parse(arguments.metrics)
    merged = _read(arguments.workdirs, arguments.methods)
    metrics = chosen or columns.default(merged.rows)
    summary = tables.summarize(merged.rows, metrics)
    summary.notes.extend(merged.remarks)
    summary.notes.extend(f"Missing: {runs}." for runs in merged.missing[:_MOST_MISSING])
    if merged.missing[_MOST_MISSING:]:
        summary.notes.append(f"More runs are missing; {folders.PAGE} lists them all.")

    texts = {"markdown": markdown.render(summary), "latex": latex.render(summary)}
    html, plots = page.render(merged, metrics)
    files = {folders.PAGE: html, "tables.md": texts["markdown"], "tables.tex": texts["latex"]}
    if arguments.svg:
        files |= {f"plots/{name}": plot for name, plot in plots.items()}
    output.write(arguments.output, files)

    # What is piped on holds nothing but the tables.
    out = terminal.plain_console(stderr=arguments.format != "terminal")
    if arguments.format == "terminal":
        terminal.show(summary, out)
    else:
        sys.stdout.write(texts[arguments.format])
    out.print(f"Report: {arguments.output / folders.PAGE}", soft_wrap=True)
    terminal.warn(terminal.notices(merged.rows))


def main(argv: Sequence[str] | None = None) -> int:
    """Returns the exit status: 2 for bad input."""
    return exit_status(lambda: _run(_parse_arguments(argv)))


if __name__ == "__main__":
    sys.exit(as_program(main))
