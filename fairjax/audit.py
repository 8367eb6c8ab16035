"""Audits any model's decisions: `python -m fairjax.audit --input scored.csv --sensitive sex`."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fairjax.arguments import Parser, as_program, exit_status
from fairjax.errors import InputError


def _parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = Parser(
        prog="python -m fairjax.audit",
        description="Compares a model's decisions between groups, with an interval for each gap.",
        epilog="Exit status: 0, or 1 if a limit is not met or a write fails, or 2 for bad input.",
        allow_abbrev=False,
    )
    add = parser.add_argument_group("what to audit").add_argument
    add("--input", required=True, type=Path, metavar="FILE", help="CSV, Parquet or Excel")
    add(
        "--sensitive",
        required=True,
        action="extend",
        nargs="+",
        metavar="COLUMN",
        help="columns of groups; sex+race is the intersection of two",
    )
    add("--prediction", metavar="COLUMN", help="the decisions (default: prediction)")
    add("--label", metavar="COLUMN", help="the true outcomes, if they are known")
    add("--score", metavar="COLUMN", help="numbers that rise with the positive class")
    add("--threshold", type=float, metavar="T", help="decide positive at this --score or above")
    add("--positive", metavar="CLASS", help="the class of the rates (default: 1, yes or true)")
    add(
        "--favourable",
        "--favorable",
        metavar="CLASS",
        help="the class that people want, for the adverse-impact ratio",
    )
    add(
        "--cut",
        type=_cut,
        action="append",
        default=[],
        metavar="COLUMN=A,B",
        help="divide a number into groups, such as age=25,60",
    )
    add("--decimal", choices=(".", ","), metavar="MARK", help="(default: from the file)")
    add("--sheet", metavar="NAME", help="of a workbook")

    add = parser.add_argument_group("limits and intervals").add_argument
    add(
        "--limit",
        type=_limit,
        action="extend",
        nargs="+",
        default=[],
        metavar="GAP=X",
        help="fail above a gap, such as dp_gap=0.1, or below a ratio: impact_ratio=0.8",
    )
    add("--strict", action="store_true", help="the whole interval must meet each limit")
    add("--confidence", type=float, default=argparse.SUPPRESS, metavar="P", help="(default: 0.95)")
    add("--resamples", type=int, default=argparse.SUPPRESS, metavar="N", help="(default: 1000)")
    add("--seed", type=int, default=argparse.SUPPRESS, metavar="N", help="(default: 0)")

    add = parser.add_argument_group("files to write").add_argument
    add("--output", type=Path, metavar="CSV", help="the metrics, a row for each attribute")
    add("--groups", type=Path, metavar="CSV", help="the counts and rates of each group")
    add("--html", type=Path, metavar="FILE", help="a page with the tables and plots")
    add("--overwrite", action="store_true", help="replace files that no audit wrote")
    return parser.parse_args(argv)


def _cut(text: str) -> tuple[str, list[float]]:
    name, _, points = text.rpartition("=")
    try:
        return name, [float(point) for point in (points if name else "").split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not like age=25,60") from None


def _limit(text: str) -> tuple[str, float]:
    name, _, limit = text.partition("=")
    try:
        return name.strip(), float(limit)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not like dp_gap=0.1") from None


def _run(arguments: argparse.Namespace) -> int:
    # Imported here, so that --help and a mistyped option are answered at once.
    from fairjax import storage
    from fairjax.auditing import audit, check_limits, display, outputs
    from fairjax.reporting import terminal

    options = vars(arguments)  # Those left after popping are the arguments of `audit`.
    source, strict = options.pop("input"), options.pop("strict")
    limits, cuts = (_once_each(options.pop(name), f"--{name}") for name in ("limit", "cut"))
    if strict and not limits:
        raise InputError("--strict has nothing to judge. Add a --limit.")
    paths = {
        f"--{name}": path for name in ("output", "groups", "html") if (path := options.pop(name))
    }
    outputs.check(paths, source, options.pop("overwrite"))

    result = audit(source, cuts=cuts, **options)
    verdicts = check_limits(result, limits, strict)
    contents = {
        "--output": lambda: storage.to_csv(result.by_attribute()),
        "--groups": lambda: storage.to_csv(result.by_group()),
        "--html": lambda: display.to_html(result, verdicts, strict),
    }
    for option, path in paths.items():
        outputs.write(path, contents[option]())

    out = terminal.plain_console()
    out.print(result.description, soft_wrap=True)
    terminal.show(display.summarize(result, verdicts, strict), out)
    for path in paths.values():
        out.print(f"Wrote {path}", soft_wrap=True)
    terminal.warn(result.notices)
    failed = [f"{one.metric} by {one.attribute!r}" for one in verdicts if not one.passed]
    if failed:
        print(f"Limit not met: {', '.join(failed)}.", file=sys.stderr)
    return 1 if failed else 0


def _once_each(pairs: Sequence[tuple[str, Any]], option: str) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise InputError(f"{option} names the same thing twice. Keep one.")
    return found


def main(argv: Sequence[str] | None = None) -> int:
    """Returns the exit status: 1 if a limit is not met or a write fails, and 2 for bad input."""
    return exit_status(lambda: _run(_parse_arguments(argv)))


if __name__ == "__main__":
    sys.exit(as_program(main))
