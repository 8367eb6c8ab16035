"""Optional views of training in progress: a profiler trace, and logs for TensorBoard."""

import contextlib
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax

from fairjax.errors import InputError
from fairjax.experiment.plan import RunId
from fairjax.experiment.runner import OnLog
from fairjax.reporting.folders import run_folder

_TRACE_SECONDS = 60  # A trace is held in memory until it ends.
_OPEN_WRITERS = 128  # Each has a thread and a file.


@contextlib.contextmanager
def tracing(folder: Path) -> Iterator[None]:
    """Traces the first minute of the block."""
    options = jax.profiler.ProfileOptions()
    options.python_tracer_level = 0  # Compilation alone would fill the trace.
    jax.profiler.start_trace(str(folder), profiler_options=options)
    ended = threading.Event()

    def close() -> None:
        ended.wait(_TRACE_SECONDS)
        jax.profiler.stop_trace()

    closer = threading.Thread(target=close)
    closer.start()
    try:
        yield
    finally:
        ended.set()
        closer.join()


@contextlib.contextmanager
def tensorboard(folder: Path) -> Iterator[OnLog]:
    """Yields a function that logs each epoch under its run, with the columns of log.csv."""
    try:
        from tensorboardX import SummaryWriter
    except ImportError:
        raise InputError('--tensorboard needs tensorboardX. Install ".[tensorboard]".') from None
    writers: dict[RunId, Any] = {}
    lock = threading.Lock()

    def log(run: RunId, fit: str, entry: dict[str, float]) -> None:
        with lock:
            # Put back last, so that the first is the one that has been idle longest.
            writers[run] = writers.pop(run, None) or SummaryWriter(str(run_folder(folder, *run)))
            for column in entry.keys() - {"epoch"}:
                writers[run].add_scalar(f"{fit}/{column}", entry[column], entry["epoch"])
            if len(writers) > _OPEN_WRITERS:
                writers.pop(next(iter(writers))).close()

    try:
        yield log
    finally:
        for writer in writers.values():
            writer.close()
