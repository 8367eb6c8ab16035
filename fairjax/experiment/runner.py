"""Trains the unfinished runs of a plan, several at a time."""

import contextlib
import functools
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from fairjax import storage
from fairjax.data import DataOptions, Rows, Splits, Table, draw_splits
from fairjax.engine import Checkpoints, Peers, SharedFits, Trainer
from fairjax.errors import StoppedError
from fairjax.experiment.clock import SharedClock
from fairjax.experiment.lanes import Lanes
from fairjax.experiment.plan import Plan, Run, RunId
from fairjax.experiment.run import FIT_ERRORS, train_run
from fairjax.experiment.workdir import Outputs, Workdir
from fairjax.reporting.records import Result

OnLog = Callable[[RunId, str, dict[str, float]], None]

_POLL_SECONDS = 0.2


class Outcome(NamedTuple):
    results: list[Result]  # Of every finished run in the work directory. Only process 0 has them.
    failures: dict[RunId, str]


def run_experiment(
    plan: Plan,
    workdir: Workdir,
    *,
    workers: int | None = None,
    vectorize: bool | None = None,
    spread: bool | None = None,
    checkpoint_seconds: float = 10.0,
    stop: threading.Event | None = None,
    on_progress: Callable[[int], None] = lambda epochs: None,
    on_log: OnLog = lambda run, fit, entry: None,
) -> Outcome:
    """Finishes every run of `plan` in an open work directory, and rebuilds its tables.

    Args:
        plan: What to train.
        workdir: Runs that are finished there are skipped, and those that another process holds
            are waited for.
        workers: How many runs train at once in this process.
        vectorize: Train those of one device as one `vmap`. By default, on accelerators only.
        spread: Give each run one device. By default, if there are enough runs on tables for all.
        checkpoint_seconds: The least time between two checkpoints of a run.
        stop: Once it is set, in any process, runs save and `StoppedError` is raised.
        on_progress: Called with each number of epochs that are newly done.
        on_log: Called with a fit's name and log entry after each epoch, in the process that writes.
    """
    everyone, lanes = Peers(plan.mesh), Lanes(plan, workers, vectorize, spread)
    stop = stop or threading.Event()
    crew = _Crew(lanes, workdir, stop, checkpoint_seconds, on_progress, on_log)
    preempted = False
    try:
        if lanes.spread and plan.mesh.is_multi_process:
            _keep_in_touch(crew.train_all, everyone, stop)
        else:
            crew.train_all()
    except StoppedError:
        preempted = True  # The time that is left may not be enough for the tables.
        raise
    finally:
        results = workdir.rebuild_tables() if everyone.leads and not preempted else []
    gathered = everyone.gather(list(crew.failures.items()))
    failures = {RunId(*run): reason for found in gathered for run, reason in found}
    return Outcome(results, {run.id: failures[run.id] for run in plan.runs if run.id in failures})


class _Crew:
    """The threads that train this process's runs."""

    def __init__(
        self,
        lanes: Lanes,
        workdir: Workdir,
        stop: threading.Event,
        checkpoint_seconds: float,
        on_progress: Callable[[int], None],
        on_log: OnLog,
    ) -> None:
        self._lanes, self._peers, self._workdir, self._stop = lanes, lanes.peers, workdir, stop
        self._checkpoint_seconds, self._on_progress = checkpoint_seconds, on_progress
        self._on_log = on_log if self._peers.leads else lambda *_: None
        self._clock, self._splitting = SharedClock(), threading.Lock()
        # Runs come seed by seed, so all the splits of one seed stay until it is finished.
        kept = lanes.workers + lanes.count * len({run.recipe.data for run in lanes.runs})
        self._splits = functools.lru_cache(kept)(self._draw_splits)
        self._has_raised = False
        self.failures: dict[RunId, str] = {}

    def train_all(self) -> None:
        runs = self._lanes.runs
        pending, wait = [runs[number] for number in self._peers.leader(self._take_over)], 0.0
        self._on_progress(sum(run.epochs for run in runs) - sum(run.epochs for run in pending))
        pool = ThreadPoolExecutor(self._lanes.workers)
        try:
            while pending:  # After the first round, only the runs that other processes held.
                done = pool.map(functools.partial(self._attempt, wait=wait), pending)
                pending = [run for run, ok in zip(pending, done, strict=True) if not ok]
                wait = _POLL_SECONDS
        except BaseException:
            self._stop.set()
            raise
        finally:
            pool.shutdown(cancel_futures=True)

    def _take_over(self) -> list[int]:
        """Returns the places of the runs that have work left, if only to clear up."""
        workdir = self._workdir
        left = {
            number: run.id
            for number, run in enumerate(self._lanes.runs)
            if not (workdir.is_finished(run.id) and storage.is_removed(workdir.checkpoints(run.id)))
        }
        workdir.take_over(left.values())
        return list(left)

    def _attempt(self, run: Run, wait: float) -> bool:
        """Returns whether the run has been dealt with."""
        # After an error, peers may be in another exchange than the one that a run starts with.
        if self._has_raised:
            return False
        try:
            return self._claim_and_train(run, wait)
        except BaseException:
            self._has_raised = True
            raise

    def _claim_and_train(self, run: Run, wait: float) -> bool:
        workdir, leader = self._workdir, self._peers.leader
        if any(self._peers.gather(self._stop.is_set())):
            raise StoppedError
        with contextlib.ExitStack() as claims:
            if not leader(lambda: claims.enter_context(workdir.claim(run.id, wait))):
                return False
            with self._counting_epochs(run) as on_epoch:
                try:
                    if not leader(lambda: workdir.is_finished(run.id)):
                        outputs = self._train(self._lanes.place(run), on_epoch)
                        leader(lambda: workdir.finish(run.id, outputs))
                    leader(lambda: storage.remove_atomically(workdir.checkpoints(run.id)))
                except FIT_ERRORS as error:
                    self.failures[run.id] = str(error)
        return True

    def _train(self, run: Run, on_epoch: Callable[[], None]) -> Outputs:
        with self._splitting:  # Runs on one seed start together, and would each draw it.
            splits, test, shared = self._splits(run.table, run.recipe.data, run.id.seed)
        checkpoints = Checkpoints(
            self._workdir.checkpoints(run.id),
            self._checkpoint_seconds,
            self._stop,
            self._peers,
            before_saving=functools.partial(self._workdir.before_checkpoint, run.id),
        )
        make_trainer = functools.partial(
            Trainer,
            seed=run.id.seed,
            launcher=self._lanes.launcher,
            checkpoints=checkpoints,
            clock=self._clock,
            on_epoch=on_epoch,
            on_log=functools.partial(self._on_log, run.id),
            shared=shared,
        )
        with self._clock.running():
            return train_run(run, splits, test, make_trainer)

    def _draw_splits(
        self, table: Table, data: DataOptions, seed: int
    ) -> tuple[Splits, Rows, SharedFits]:
        return *draw_splits(table, data, seed), SharedFits(self._clock.waiting)

    @contextlib.contextmanager
    def _counting_epochs(self, run: Run) -> Iterator[Callable[[], None]]:
        """Reports the run's planned epochs in all, however many its method takes."""
        left = run.epochs

        def on_epoch() -> None:
            nonlocal left
            self._on_progress(min(left, 1))
            left = max(left - 1, 0)

        yield on_epoch
        self._on_progress(left)


def _keep_in_touch(work: Callable[[], None], everyone: Peers, stop: threading.Event) -> None:
    """For processes that work apart: all stop if one does, and none leaves before the others.

    One that waited in a single call would be timed out.
    """
    with ThreadPoolExecutor(1) as pool:
        working: Future[None] = pool.submit(work)
        try:
            done = stopped = False
            while not done:
                time.sleep(_POLL_SECONDS)
                states = everyone.gather([working.done(), stop.is_set()])
                done, stopped = all(state[0] for state in states), any(state[1] for state in states)
                if stopped:
                    stop.set()
        except BaseException:
            stop.set()
            raise
    everyone.each(lambda: isinstance(working.exception(), StoppedError) or working.result())
    if stopped:
        raise StoppedError
