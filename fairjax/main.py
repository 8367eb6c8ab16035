"""Trains and compares the methods of a config: `python -m fairjax.main --config compas`."""

import argparse
import contextlib
import gc
import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from fairjax import allocator
from fairjax.errors import InputError, suggest

_OVERRIDE = "--config."
_RESUME = "the same command resumes, without any --rerun"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See --help.")


def _parse_arguments(argv: Sequence[str] | None) -> tuple[argparse.Namespace, dict[str, str]]:
    parser = _Parser(
        prog="python -m fairjax.main",
        description="Trains and compares the methods of a config. Run it again to resume.",
        epilog="Override any key of the config: --config.train.epochs=5 --config.seeds=3",
        allow_abbrev=False,
    )
    add = parser.add_argument
    task = parser.add_mutually_exclusive_group(required=True)
    task.add_argument("--config", help="a YAML file, or a packaged config: compas, adult, ...")
    task.add_argument(
        "--list",
        nargs="?",
        const="all",
        metavar="WHAT",
        help="show methods, data, models or configs with their options, or one of them by name",
    )
    add(
        "--import",
        action="extend",
        nargs="+",
        default=[],
        dest="imports",
        metavar="MODULE",
        help="modules or .py files that register methods, models or data sets of your own",
    )
    add("--reduced", action="store_true", help="run the config's small variant, for a CPU")
    add("--workdir", type=Path, help="for all output (default: this config's folder under runs/)")
    add(
        "--rerun",
        action="extend",
        nargs="+",
        default=[],
        metavar="METHOD",
        help="discard these methods' runs, and train them again",
    )
    add("--workers", type=int, metavar="N", help="runs to train at once (default: by the hardware)")
    add(
        "--checkpoint-seconds",
        type=float,
        default=10.0,
        metavar="S",
        help="time between a run's checkpoints (default: 10)",
    )
    add(
        "--image-memory",
        type=float,
        metavar="GB",
        help="images to keep on each device; larger sets are streamed (default: by the hardware)",
    )
    # Overrides are set aside first, or `--rerun` would take one that holds a space for a method.
    overrides, others = {}, []
    words = iter(sys.argv[1:] if argv is None else argv)
    for word in words:
        if word.startswith(_OVERRIDE):
            key, equals, value = word.removeprefix(_OVERRIDE).partition("=")
            if not equals and (value := next(words, "--")).startswith("--"):
                raise InputError(f"{word} has no value. Write {word}=VALUE.")
            overrides[key] = value
        else:
            others.append(word)
    arguments, unknown = parser.parse_known_args(others)
    if unknown:
        flag = unknown[0].partition("=")[0]
        flags = re.findall(r"--[\w-]+", parser.format_usage())
        remedy = f"Write {_OVERRIDE}{flag.lstrip('-')}." if "." in flag else suggest(flag, flags)
        raise InputError(f"There is no option {flag}. {remedy}")
    if arguments.workers is not None and arguments.workers < 1:
        raise InputError("--workers must be at least 1.")
    if not 0 <= (arguments.image_memory or 0) < float("inf"):
        raise InputError("--image-memory must be a number of gigabytes, from 0.")
    return arguments, overrides


def _cache_compilations() -> None:
    """Keeps compiled programs on disk, as compiling takes longer than training a small table."""
    import jax

    from fairjax.data import cache_folder

    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(cache_folder() / "compiled"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def _list(arguments: argparse.Namespace) -> int:
    from fairjax import catalog
    from fairjax.experiment.imports import import_all
    from fairjax.experiment.loading import locate_imports

    import_all(locate_imports(arguments.imports, Path.cwd(), "--import"))
    # A reader such as `head` may have seen enough.
    with contextlib.suppress(BrokenPipeError):
        print(catalog.describe(arguments.list), flush=True)
    return 0


def _run(arguments: argparse.Namespace, overrides: dict[str, str]) -> int:
    from rich.progress import Progress

    from fairjax import experiment
    from fairjax.experiment.results import result_rows
    from fairjax.reporting import terminal

    config = experiment.load_config(
        arguments.config, overrides, reduced=arguments.reduced, imports=arguments.imports
    )
    if config.reads_pixels():
        allocator.reuse_freed_memory()
    budget = None if arguments.image_memory is None else round(arguments.image_memory * 1e9)
    plan = experiment.make_plan(config, image_bytes=budget)
    name = Path(arguments.config).stem + "-reduced" * arguments.reduced
    path = arguments.workdir or experiment.default_workdir(f"{name}.yaml", config)
    workdir = experiment.Workdir(path)
    workdir.open(plan, arguments.rerun)

    out, err = terminal.plain_console(), terminal.plain_console(stderr=True)
    for description in dict.fromkeys(table.describe() for table in plan.tables):
        out.print(description, soft_wrap=True)
    for notice in dict.fromkeys(notice for table in plan.tables for notice in table.notices):
        err.print(f"Warning: {notice}", soft_wrap=True)
    with Progress(console=err, transient=True, disable=not err.is_terminal) as progress:
        task = progress.add_task("Training", total=sum(run.epochs for run in plan.runs))
        outcome = experiment.run_experiment(
            plan,
            workdir,
            workers=arguments.workers,
            checkpoint_seconds=arguments.checkpoint_seconds,
            on_progress=lambda epochs: progress.advance(task, epochs),
        )

    if rows := result_rows(outcome.results):
        terminal.print_summary(rows, out)
        out.print(f"Results: {path / 'results.csv'}", soft_wrap=True)
        out.print(f"Report: {path / 'report.html'}", soft_wrap=True)
    for notice in terminal.notices(rows):
        err.print(f"Warning: {notice}", soft_wrap=True)
    for run, reason in outcome.failures.items():
        rerun = f"--rerun {shlex.quote(run.label)}"
        err.print(f"Error: stopped {run}: {reason}, and pass {rerun}.", soft_wrap=True)
    return 1 if outcome.failures else 0


def main(argv: Sequence[str] | None = None) -> int:
    """Returns the exit status: 2 for bad input, and 1 if a run failed."""
    try:
        arguments, overrides = _parse_arguments(argv)
        if arguments.list is not None:
            return _list(arguments)
        allocator.forgo_arrow_thread()
        _cache_compilations()
        return _run(arguments, overrides)
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
    except OSError as error:
        print(f"Error: {error}. Once that is mended, {_RESUME}.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(f"Interrupted: {_RESUME}.", file=sys.stderr)
        return 130


if __name__ == "__main__":
    # Imports and tracing make many objects that never become garbage: look at them less often.
    gc.set_threshold(200_000)
    status = main()
    gc.freeze()
    sys.exit(status)
