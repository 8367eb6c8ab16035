"""Trains and compares the methods of a config: `python -m fairjax.main --config compas`."""

import argparse
import contextlib
import os
import shlex
import sys
import threading
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from fairjax import allocator, cluster
from fairjax.arguments import as_program, parse
from fairjax.errors import InputError, StoppedError
from fairjax.paths import locate

if TYPE_CHECKING:
    from fairjax.experiment import Config, Outcome, Plan, Workdir

_RESUME = "the same command resumes, without any --rerun"


def _list(arguments: argparse.Namespace) -> int:
    from fairjax import catalog
    from fairjax.experiment.imports import import_all
    from fairjax.experiment.loading import locate_imports

    import_all(locate_imports(arguments.imports, Path.cwd(), "--import"))
    # A reader such as `head` may have seen enough.
    with contextlib.suppress(BrokenPipeError):
        print(catalog.describe(arguments.list), flush=True)
    return 0


def _set_up(arguments: argparse.Namespace) -> None:
    """What has to come before JAX first looks for devices."""
    allocator.forgo_arrow_thread()
    from fairjax.data.cache import OFFLINE, cache_compilations

    cache_compilations()
    if arguments.offline:
        os.environ[OFFLINE] = "1"
    if arguments.joins:
        where = (arguments.coordinator, arguments.processes, arguments.process_id)
        cluster.join(cluster.Rendezvous(arguments.distributed, *where, arguments.peer_timeout))


def _plan(arguments: argparse.Namespace) -> Plan:
    from fairjax import experiment
    from fairjax.engine.feed import LEAST_BUDGET

    config = experiment.load_config(
        arguments.config, arguments.overrides, reduced=arguments.reduced, imports=arguments.imports
    )
    if config.reads_pixels():
        allocator.reuse_freed_memory()
    if arguments.accelerator:
        cluster.require_accelerator(arguments.accelerator)
    if arguments.data_memory is not None:
        return experiment.make_plan(config, data_bytes=round(arguments.data_memory * 1e9))
    # The job's devices are not known yet, so all that any of them might stream is prepared.
    return experiment.make_plan(config, data_bytes=LEAST_BUDGET if arguments.prepare else None)


def _workdir(arguments: argparse.Namespace, config: Config) -> Workdir:
    from fairjax import experiment

    name = Path(arguments.config).stem + "-reduced" * arguments.reduced
    path = arguments.workdir or experiment.default_workdir(f"{name}.yaml", config)
    scheduled = arguments.task or arguments.joins or arguments.prepare
    return experiment.Workdir(path, scheduled=bool(scheduled))


def _train(arguments: argparse.Namespace, plan: Plan, workdir: Workdir) -> Outcome:
    from rich.progress import Progress

    from fairjax import experiment
    from fairjax.experiment import monitoring
    from fairjax.reporting import terminal

    stop, err = threading.Event(), terminal.plain_console(stderr=True)
    with contextlib.ExitStack() as stack:
        enter = stack.enter_context
        enter(cluster.stopping_on_sigterm(stop))
        log = arguments.tensorboard and enter(monitoring.tensorboard(locate(arguments.tensorboard)))
        if arguments.profile:
            enter(monitoring.tracing(locate(arguments.profile)))
        hidden = arguments.joins or not err.is_terminal
        progress = enter(Progress(console=err, transient=True, disable=hidden))
        task = progress.add_task("Training", total=sum(run.epochs for run in plan.runs))
        return experiment.run_experiment(
            plan,
            workdir,
            workers=arguments.workers,
            spread=arguments.spread,
            checkpoint_seconds=arguments.checkpoint_seconds,
            stop=stop,
            on_progress=lambda epochs: progress.advance(task, epochs),
            on_log=log or (lambda *_: None),
        )


def _prepare(arguments: argparse.Namespace) -> int:
    from fairjax.experiment.footprint import footprint

    plan = _plan(arguments)
    workdir = _workdir(arguments, plan.config)
    (workdir.open if arguments.rerun else workdir.check)(plan, arguments.rerun)
    _introduce(plan)
    print(f"Ready for {len(plan.runs):,} runs. {footprint(plan)}")
    return 0


def _introduce(plan: Plan) -> None:
    from fairjax.reporting import terminal

    out, err = terminal.plain_console(), terminal.plain_console(stderr=True)
    for description in dict.fromkeys(table.describe() for table in plan.tables):
        out.print(description, soft_wrap=True)
    for notice in dict.fromkeys(notice for table in plan.tables for notice in table.notices):
        err.print(f"Warning: {notice}", soft_wrap=True)


def _run(arguments: argparse.Namespace) -> int:
    from fairjax.engine import Peers, make_mesh
    from fairjax.experiment.agreement import check_alike, open_together
    from fairjax.experiment.lanes import spreads

    if arguments.joins:
        plan = Peers(make_mesh()).each(lambda: _plan(arguments))
    else:  # JAX must not look for its devices until `_plan` has set up the allocator.
        plan = _plan(arguments)
    ours, workdir = plan.share(*arguments.task or (0, 1)), _workdir(arguments, plan.config)
    flags = {"--task": arguments.task, "--devices-per-run": arguments.devices_per_run}
    check_alike(plan, flags | {"--workdir": str(workdir.path)})
    spreads(ours, arguments.spread)  # It refuses a batch size before anything is written.
    open_together(workdir, plan, arguments.rerun)
    if leads := Peers(plan.mesh).leads:
        _introduce(plan)
    outcome = _train(arguments, ours, workdir)
    if leads:
        _conclude(outcome, workdir)
    return 1 if outcome.failures else 0


def _conclude(outcome: Outcome, workdir: Workdir) -> None:
    from fairjax.reporting import terminal
    from fairjax.reporting.records import result_rows

    out, err = terminal.plain_console(), terminal.plain_console(stderr=True)
    if rows := result_rows(outcome.results):
        terminal.print_summary(rows, out)
        out.print(f"Results: {workdir.path / 'results.csv'}", soft_wrap=True)
        out.print(f"Report: {workdir.path / 'report.html'}", soft_wrap=True)
    for notice in terminal.notices(rows):
        err.print(f"Warning: {notice}", soft_wrap=True)
    for run, reason in outcome.failures.items():
        rerun = f"--rerun {shlex.quote(run.label)}"
        err.print(f"Error: stopped {run}: {reason}, and pass {rerun}.", soft_wrap=True)


def _explain(error: BaseException) -> tuple[int, str]:
    """The exit status and the message."""
    match error:
        case InputError():
            return 2, f"Error: {error}"
        case StoppedError():
            return cluster.REQUEUE, f"Saved and stopped: {_RESUME}."
        case OSError():
            return 1, f"Error: {error}. Once that is mended, {_RESUME}."
        case KeyboardInterrupt():
            return 130, f"Interrupted: {_RESUME}."
    if cluster.is_lost_contact(error):
        cause = str(error).splitlines()[0]
        return 1, f"Error: lost contact with another process ({cause}). See its output; {_RESUME}."
    return 1, "".join(traceback.format_exception(error)).rstrip()


def main(argv: Sequence[str] | None = None) -> int:
    """Returns the exit status: 2 for bad input, 1 if a run failed, and 75 after SIGTERM."""
    try:
        arguments = parse(argv)
        if arguments.list is not None:
            return _list(arguments)
        _set_up(arguments)
        return _prepare(arguments) if arguments.prepare else _run(arguments)
    except (Exception, KeyboardInterrupt) as error:
        status, message = _explain(error)
        print(message, file=sys.stderr)
        return status


if __name__ == "__main__":
    cluster.leave(as_program(main))
