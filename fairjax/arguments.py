"""The command line of `fairjax.main`, and what the other commands share of it."""

import argparse
import gc
import re
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

from fairjax.errors import InputError, suggest

_OVERRIDE = "--config."


class Parser(argparse.ArgumentParser):
    """Reports a mistake in one line, as any other bad input is."""

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See --help.")

    def add_imports(self, what: str) -> None:
        self.add_argument(
            "--import",
            action="extend",
            nargs="+",
            default=[],
            dest="imports",
            metavar="MODULE",
            help=f"modules or .py files that register {what} of your own",
        )


def exit_status(command: Callable[[], int | None]) -> int:
    """Runs a command that has nothing to resume. Bad input gives 2, and a failed write 1."""
    try:
        return command() or 0
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
    except (FileExistsError, IsADirectoryError, NotADirectoryError) as error:
        print(f"Error: Cannot write there: {error}. Choose another place.", file=sys.stderr)
        return 2
    except OSError as error:
        print(f"Error: {error}. Once that is mended, run the command again.", file=sys.stderr)
        return 1


def as_program(main: Callable[[], int]) -> int:
    """Runs a command that has its process to itself."""
    # Imports and tracing make many objects that never become garbage: look at them less often.
    gc.set_threshold(200_000)
    status = main()
    gc.freeze()
    return status


def _make_parser() -> Parser:
    parser = Parser(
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
    parser.add_imports("methods, models or data sets")
    add("--reduced", action="store_true", help="run the config's small variant, for a CPU")
    add("--workdir", help="for all output (default: this config's folder under runs/)")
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
        "--data-memory",
        type=float,
        metavar="GB",
        help="data to keep on each device; more is streamed (default: by the hardware)",
    )
    add("--profile", metavar="DIR", help="write a profiler trace of training's first minute")
    add("--tensorboard", metavar="DIR", help="log each epoch for TensorBoard")
    _add_cluster_options(parser)
    return parser


def _add_cluster_options(parser: Parser) -> None:
    group = parser.add_argument_group("clusters", "The scripts in launch/ set most of these.")
    add, either = group.add_argument, group.add_mutually_exclusive_group().add_argument
    either("--prepare", action="store_true", help="download and build the data, and train nothing")
    either("--offline", action="store_true", help="fail if anything is not prepared")
    add("--accelerator", choices=("cpu", "gpu", "tpu"), help="fail if JAX finds another kind")
    add(
        "--devices-per-run",
        choices=("1", "all"),
        help="(default: 1 if there are enough runs on tables for all devices)",
    )
    add("--task", type=_task, metavar="I/N", help="train only share I of N, counted from 0")
    add("--distributed", choices=("slurm", "tpu"), help="join the processes that this started")
    add("--coordinator", metavar="HOST:PORT", help="or join at this address of process 0")
    add("--processes", type=int, metavar="N", help="with --coordinator")
    add("--process-id", type=int, metavar="I", help="with --coordinator, counted from 0")
    add(
        "--peer-timeout",
        type=int,
        default=300,
        metavar="S",
        help="how long to wait for the other processes to join (default: 300)",
    )


def _task(text: str) -> tuple[int, int]:
    if not (found := re.fullmatch(r"(\d+)/(\d+)", text)) or int(found[1]) >= int(found[2]):
        raise argparse.ArgumentTypeError(f"{text!r} is not I/N with I below N, such as 0/8")
    return int(found[1]), int(found[2])


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    """The options, with `overrides` of the config, and whether it `joins` others and `spread`s."""
    parser = _make_parser()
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
    arguments.overrides = overrides
    arguments.joins = bool(arguments.distributed or arguments.coordinator)
    arguments.spread = arguments.devices_per_run and arguments.devices_per_run == "1"
    _check(arguments)
    _check_joining(arguments)
    return arguments


def _check(arguments: argparse.Namespace) -> None:
    if arguments.workers is not None and arguments.workers < 1:
        raise InputError("--workers must be at least 1.")
    if not 0 <= (arguments.data_memory or 0) < float("inf"):
        raise InputError("--data-memory must be a number of gigabytes, from 0.")
    if arguments.task and arguments.rerun:
        raise InputError(
            "With --task, --rerun would discard the other tasks' work. Pass it once, with "
            "--prepare, before the tasks start."
        )


def _check_joining(arguments: argparse.Namespace) -> None:
    given = (arguments.coordinator, arguments.processes, arguments.process_id)
    if given.count(None) not in ((3,) if arguments.distributed else (0, 3)):
        raise InputError(
            "Give either --distributed, or all of --coordinator, --processes and --process-id."
        )
    if arguments.coordinator is not None:
        if not re.fullmatch(r"\S+:\d{1,5}", arguments.coordinator):
            raise InputError("--coordinator must be HOST:PORT, such as 127.0.0.1:8476.")
        if not 0 <= arguments.process_id < arguments.processes:
            raise InputError("--process-id counts from 0, and must be below --processes.")
    if arguments.peer_timeout < 1:
        raise InputError("--peer-timeout must be at least 1.")
    if arguments.prepare and arguments.joins:
        raise InputError("--prepare is for one process. Leave out the options that join others.")
