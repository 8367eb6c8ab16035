"""Keeps two processes from training one run: by locks on one machine, by tokens on a cluster."""

import contextlib
import secrets
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import filelock

from fairjax import storage
from fairjax.errors import InputError
from fairjax.experiment.plan import RunId
from fairjax.reporting.folders import digest, run_folder


class Locks:
    """The operating system's, which end with the process that holds them."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @contextlib.contextmanager
    def exclusive(self) -> Iterator[None]:
        """For the files that all runs share."""
        with filelock.FileLock(self._folder / "workdir.lock"):
            storage.sweep(self._folder.parent)
            yield

    def begin_rebuild(self) -> Callable[[], bool]:
        """The function returned says whether another has begun since: under the lock, none has."""
        return lambda: False

    def take_over(self, runs: Iterable[RunId]) -> None:
        """Nothing: a run goes to whoever reaches it first."""

    @contextlib.contextmanager
    def hold(self, run: RunId, wait: float) -> Iterator[bool]:
        """Yields whether this thread has the run, after waiting up to `wait` seconds."""
        lock = filelock.FileLock(self._folder / f"{_name(run)}.lock")
        try:
            lock.acquire(wait)
        except filelock.Timeout:
            yield False
            return
        try:
            yield True
        finally:
            lock.release()

    def check(self, run: RunId) -> None:
        """Nothing: a lock cannot be taken away."""

    def withdraw(self, labels: Iterable[str]) -> None:
        """Makes sure that no process goes on writing these methods' runs."""
        for label in labels:
            for file in self._folder.glob(f"{digest(label)}.*.lock"):
                try:
                    with filelock.FileLock(file, timeout=0):
                        pass
                except filelock.Timeout:
                    raise InputError(
                        f"--rerun: another process is training {label!r}. Stop it, or wait for it."
                    ) from None


class Tokens:
    """For a job whose scheduler gives each run to one task, on a file system without sound locks.

    Nothing can tell whether an earlier start on another host is dead. So the latest start takes
    its runs, and an earlier one that still lives finds that out before it next writes.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self._token = folder, secrets.token_hex(16)

    def exclusive(self) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()

    def begin_rebuild(self) -> Callable[[], bool]:
        storage.write_atomically(file := self._folder / "tables.owner", self._token)
        return lambda: file.read_text() != self._token

    def take_over(self, runs: Iterable[RunId]) -> None:
        for run in runs:
            storage.write_atomically(self._file(run), self._token)

    def hold(self, run: RunId, wait: float) -> contextlib.AbstractContextManager[bool]:
        self.check(run)
        return contextlib.nullcontext(True)

    def check(self, run: RunId) -> None:
        with contextlib.suppress(FileNotFoundError):
            if self._file(run).read_text() == self._token:
                return
        raise InputError(
            f"A later job has taken over {run}, so this one stops. Jobs that run at once need "
            "different --task numbers, or different work directories."
        )

    def withdraw(self, labels: Iterable[str]) -> None:
        for label in labels:
            for file in self._folder.glob(f"{digest(label)}.*.owner"):
                file.unlink(missing_ok=True)

    def _file(self, run: RunId) -> Path:
        return self._folder / f"{_name(run)}.owner"


def _name(run: RunId) -> str:
    folder = run_folder(Path(), *run)
    return f"{digest(run.label)}.{digest(folder.parent.name + folder.name)}"
