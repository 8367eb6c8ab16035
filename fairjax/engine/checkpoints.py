"""Saves a run's fits by elapsed time, so that a kill costs seconds and a short run nothing."""

import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from fairjax.engine.mesh import make_mesh
from fairjax.engine.peers import Peers
from fairjax.engine.selection import Score
from fairjax.engine.stepper import FitState
from fairjax.errors import InputError, StoppedError

_QUICK_SAVE_SECONDS = 0.2  # Slower saves are made rarer in proportion.


class Progress(NamedTuple):
    """A fit between two epochs, or two steps. Nothing else is needed to carry on exactly."""

    epoch: int  # The last that is finished.
    state: FitState
    candidates: list[tuple[Score, Any]]  # Parameters that may yet be selected, the leader first.
    log: list[dict[str, float]]
    seconds: float


class Saved(NamedTuple):
    """A `Progress` on the host. Its arrays carry no sharding, and so suit any number of devices."""

    arrays: list[np.ndarray]
    history: dict[str, Any]

    @classmethod
    def of(cls, progress: Progress) -> Saved:
        scores, params = ([candidate[part] for candidate in progress.candidates] for part in (0, 1))
        history = {"scores": scores, "log": progress.log, "seconds": progress.seconds}
        arrays = [np.asarray(leaf) for leaf in jax.tree.leaves((progress.state, params))]
        return cls(arrays, history | {"fed": progress.state.midway is not None})

    @property
    def was_fed(self) -> bool:
        """Whether the host led its steps, so that it may lie within an epoch."""
        return self.history["fed"]

    def suits(self, initial: FitState) -> bool:
        """Whether its arrays are those of a fit that starts so."""
        expected = jax.tree.leaves(self._like(initial))
        return list(map(np.shape, self.arrays)) == list(map(np.shape, expected))

    def progress(self, initial: FitState) -> Progress:
        scores, log = [Score(*values) for values in self.history["scores"]], self.history["log"]
        state, params = jax.tree.unflatten(jax.tree.structure(self._like(initial)), self.arrays)
        state = state._replace(midway=state.midway or initial.midway)
        candidates = list(zip(scores, params, strict=True))
        return Progress(len(log), state, candidates, log, self.history["seconds"])

    def _like(self, initial: FitState) -> tuple[FitState, list[Any]]:
        state = initial if self.was_fed else initial._replace(midway=None)
        return state, [state.params] * len(self.history["scores"])


class Checkpoints:
    """The checkpoints of one run, with a subfolder for each named fit."""

    def __init__(
        self,
        folder: Path | None = None,
        every_seconds: float = 10.0,
        stop: threading.Event | None = None,
        peers: Peers | None = None,
        before_saving: Callable[[], None] = lambda: None,
    ) -> None:
        """Without a `folder`, nothing is saved. Setting `stop` in one of the `peers` stops all."""
        self._folder, self._every_seconds = folder, every_seconds
        self._stop, self._before_saving = stop or threading.Event(), before_saving
        self._peers = peers or Peers(make_mesh(jax.local_devices()))
        self._due = time.monotonic() + every_seconds
        self._unsaved: dict[str, Progress] = {}

    def note(self, name: str, progress: Progress) -> None:
        """Takes note of a fit's progress, and pauses."""
        if self._folder is not None:
            self._unsaved[name] = progress
        self.pause()

    def pause(self) -> None:
        """Saves if that is due. If asked to stop, saves and raises `StoppedError`."""
        if self._peers.vote(self._stop.is_set() or time.monotonic() >= self._due):
            self.save()
            if any(self._peers.gather(self._stop.is_set())):
                raise StoppedError

    def save(self) -> None:
        """Saves the fits whose progress has been noted since the last save."""
        # Each process has the whole state, so one writes, and all wait to hear that it could.
        seconds = self._peers.leader(self._write) if self._unsaved else 0
        self._unsaved.clear()
        self._due = time.monotonic() + self._every_seconds * max(seconds / _QUICK_SAVE_SECONDS, 1)

    def restore(self, name: str) -> Saved | None:
        """The latest complete checkpoint of a fit."""
        if self._folder is None or not self._peers.leader((folder := self._folder / name).exists):
            return None
        from fairjax.engine import archive

        if (number := self._peers.leader(lambda: archive.latest(folder))) is None:
            return None
        arrays, history = self._peers.each(lambda: archive.load(folder, number))
        match history:
            case {"scores": [*scores], "log": [*_], "seconds": _, "fed": _} if all(
                np.shape(score) == (len(Score._fields),) for score in scores
            ):
                return Saved(arrays, history)
        raise self._misfit(name)

    def resume(self, name: str, saved: Saved, initial: FitState) -> Progress:
        """What `restore` found, as the progress of the fit that starts from `initial`."""
        if not saved.suits(initial):
            raise self._misfit(name)
        return saved.progress(initial)

    def _misfit(self, name: str) -> InputError:
        assert self._folder
        return InputError(
            f"The checkpoint in {self._folder / name} is of another model, other data or another "
            "version of fairjax. Remove that folder to train its fit again."
        )

    def _write(self) -> float:
        """Returns the seconds that writing took."""
        from fairjax.engine import archive

        assert self._folder
        self._before_saving()
        folder, fits = self._folder, self._unsaved.items()
        return sum(archive.save(folder / name, *Saved.of(progress)) for name, progress in fits)
