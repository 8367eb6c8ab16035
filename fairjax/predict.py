"""Scores a file with a trained model: `python -m fairjax.predict --workdir runs/a ...`."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from fairjax.arguments import Parser, as_program, exit_status
from fairjax.paths import locate


def _parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = Parser(
        prog="python -m fairjax.predict",
        description="Adds a trained model's predictions and probabilities to the rows of a file.",
        allow_abbrev=False,
    )
    add, either = parser.add_argument, parser.add_mutually_exclusive_group(required=True)
    either.add_argument("--workdir", help="of fairjax.main")
    either.add_argument("--model", metavar="DIR", help="or a folder that --export wrote")
    add("--method", help="its label in the work directory, if that has several")
    add("--seed", type=int, metavar="N", help="(default: 0)")
    add("--setting", help="as in results.csv, if there was a sweep")
    add("--attribute", help="for a method that was trained once for each of several")
    add("--input", type=Path, metavar="FILE", help="a table with the columns that the model reads")
    add("--output", type=Path, metavar="FILE", help="a .csv, .tsv, .csv.gz or .parquet file")
    add("--decimal", choices=(".", ","), metavar="MARK", help="'.' or ',' (default: from the file)")
    add("--sheet", help="of a workbook in which several have the columns")
    add("--export", type=Path, metavar="DIR", help="save the model as a folder of its own")
    parser.add_imports("a model")
    arguments = parser.parse_args(argv)
    if bool(arguments.input) != bool(arguments.output) or not (arguments.input or arguments.export):
        parser.error("Give both --input and --output, or --export")
    choices = (arguments.method, arguments.seed, arguments.setting, arguments.attribute)
    if arguments.model and choices.count(None) < len(choices):
        parser.error(
            "--model is one model, so leave out --method, --seed, --setting and --attribute"
        )
    return arguments


def _run(arguments: argparse.Namespace) -> None:
    from fairjax.data.cache import cache_compilations
    from fairjax.experiment import SavedModel
    from fairjax.experiment.imports import import_all
    from fairjax.reporting import terminal
    from fairjax.scoring.choosing import export, find_run
    from fairjax.scoring.files import score_file

    cache_compilations()
    import_all(arguments.imports)
    choice = (arguments.method, arguments.setting, arguments.seed or 0, arguments.attribute)
    folder = locate(arguments.model or arguments.workdir)
    folder = folder if arguments.model else find_run(folder, *choice)
    model = SavedModel.load(folder)
    out = terminal.plain_console()
    if arguments.export:
        export(folder, arguments.export)
        out.print(f"Model: {arguments.export}", soft_wrap=True)
    if arguments.input:
        files = (arguments.input, arguments.output)
        counts, notices = score_file(model, *files, arguments.decimal, arguments.sheet)
        predicted = "; ".join(f"{count:,} {name!r}" for name, count in counts.items() if count)
        out.print(f"Scored {sum(counts.values()):,} rows: {predicted or 'none'}.", soft_wrap=True)
        out.print(f"Predictions: {arguments.output}", soft_wrap=True)
        terminal.warn(notices)


def main(argv: Sequence[str] | None = None) -> int:
    """Returns the exit status: 2 for bad input."""
    return exit_status(lambda: _run(_parse_arguments(argv)))


if __name__ == "__main__":
    sys.exit(as_program(main))
