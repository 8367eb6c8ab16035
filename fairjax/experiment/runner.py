"""Trains the unfinished runs of a plan, several at a time."""

import functools
import os
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import NamedTuple

from fairjax.data import DataOptions, Rows, Splits, Table, draw_splits
from fairjax.engine import Checkpoints, Launcher, SharedFits, Trainer
from fairjax.engine.mesh import on_cpu
from fairjax.experiment import storage
from fairjax.experiment.clock import SharedClock
from fairjax.experiment.plan import Plan, Run, RunId
from fairjax.experiment.results import Result
from fairjax.experiment.run import FIT_ERRORS, train_run
from fairjax.experiment.workdir import Workdir

_MOST_THREADS = 8  # Each epoch spends some time in Python, where threads take turns.
_MOST_LANES = 16
_EMBEDDING_BYTES = 1 << 30  # For all runs at once. A head that large uses every core by itself.


class Outcome(NamedTuple):
    results: list[Result]  # Of every finished run in the work directory.
    failures: dict[RunId, str]


def run_experiment(
    plan: Plan,
    workdir: Workdir,
    *,
    workers: int | None = None,
    vectorize: bool | None = None,
    checkpoint_seconds: float = 10.0,
    on_progress: Callable[[int], None] = lambda epochs: None,
) -> Outcome:
    """Finishes every run of `plan` in an open work directory, and rebuilds its tables.

    Args:
        plan: What to train.
        workdir: Runs that are finished there are skipped, and those that another process holds
            are waited for.
        workers: How many runs train at once.
        vectorize: Train those runs as one `vmap`. By default, on accelerators only.
        checkpoint_seconds: The least time between two checkpoints of a run.
        on_progress: Called with each number of epochs that are newly done.
    """
    vectorize = not on_cpu(plan.mesh) if vectorize is None else vectorize
    if plan.mesh.size > 1:
        workers = 1  # Collectives that two threads launch in different orders would deadlock.
    if any(run.recipe.data.gives_pixels for run in plan.runs):
        workers, vectorize = workers or 1, False  # One convolutional network fills a device.
    refits = [run for run in plan.runs if run.recipe.train.refit_head]
    fitting = (max(_EMBEDDING_BYTES // _embedding_bytes(run), 1) for run in refits)
    workers = workers or min([_MOST_LANES if vectorize else _usable_cores(), *fitting])
    workers = min(workers, len(plan.runs))
    launcher = Launcher(plan.mesh, lanes=workers if vectorize else 1)
    clock, stopping = SharedClock(), threading.Event()
    splitting = threading.Lock()
    failures: dict[RunId, str] = {}

    # Runs come seed by seed, so all the splits of one seed stay until it is finished.
    @functools.lru_cache(maxsize=workers + len({run.recipe.data for run in plan.runs}))
    def prepare(table: Table, data: DataOptions, seed: int) -> tuple[Splits, Rows, SharedFits]:
        return *draw_splits(table, data, seed), SharedFits(clock.waiting)

    def train(run: Run) -> None:
        folder, epochs_left = workdir.folder(run.id), run.epochs
        checkpoints = Checkpoints(folder / "checkpoints", checkpoint_seconds)

        def on_step() -> None:
            if stopping.is_set():
                checkpoints.save()  # Those of a large network can be minutes apart.
                raise CancelledError

        def on_epoch() -> None:
            nonlocal epochs_left
            if stopping.is_set():
                raise CancelledError
            on_progress(min(epochs_left, 1))
            epochs_left = max(epochs_left - 1, 0)

        try:
            if not workdir.is_finished(run.id):
                with splitting:  # Runs on one seed start together, and would each draw it.
                    splits, test, shared = prepare(run.table, run.recipe.data, run.id.seed)
                make_trainer = functools.partial(
                    Trainer,
                    seed=run.id.seed,
                    launcher=launcher,
                    checkpoints=checkpoints,
                    clock=clock,
                    on_epoch=on_epoch,
                    on_step=on_step,
                    shared=shared,
                )
                with clock.running():
                    result = train_run(run, splits, test, make_trainer, workdir)
                workdir.finish(run.id, result)
            storage.remove_atomically(folder / "checkpoints")
        except FIT_ERRORS as error:
            failures[run.id] = str(error)
        on_progress(epochs_left)

    def attempt(run: Run, wait: float) -> bool:
        with workdir.claim(run.id, wait) as claimed:
            if claimed:
                train(run)
            return claimed

    pool = ThreadPoolExecutor(workers)
    try:
        pending, wait = plan.runs, 0.0
        while pending:  # After the first round, only the runs that other processes held.
            done = pool.map(functools.partial(attempt, wait=wait), pending)
            pending, wait = [run for run, ok in zip(pending, done, strict=True) if not ok], 0.2
    finally:
        stopping.set()
        pool.shutdown(cancel_futures=True)
        results = workdir.rebuild_tables()
    return Outcome(results, {run.id: failures[run.id] for run in plan.runs if run.id in failures})


def _embedding_bytes(run: Run) -> int:
    rows, inputs = run.table.features.shape[:2]
    return 4 * rows * run.recipe.model.embedding_width(inputs)


def _usable_cores() -> int:
    # A scheduler may allow this process fewer cores than the machine has.
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_THREADS)
