"""Saves a run's fits by elapsed time, so that a kill costs seconds and a short run nothing."""

import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from fairjax.engine import peers
from fairjax.engine.selection import Score
from fairjax.engine.stepper import FitState

# Orbax numbers its operations across the whole process, so threads take turns.
_orbax_lock = threading.Lock()
_QUICK_SAVE_SECONDS = 0.2  # Slower saves are made rarer in proportion.


class Progress(NamedTuple):
    """A fit between two epochs, or two steps. Nothing else is needed to carry on exactly."""

    epoch: int  # The last that is finished.
    state: FitState
    candidates: list[tuple[Score, Any]]  # Parameters that may yet be selected, the leader first.
    log: list[dict[str, float]]
    seconds: float


class Checkpoints:
    """The checkpoints of one run, with a subfolder for each named fit."""

    def __init__(
        self,
        folder: Path | None = None,
        every_seconds: float = 10.0,
        agree: Callable[[bool], bool] = bool,
        before_saving: Callable[[], None] = lambda: None,
    ) -> None:
        """Without a `folder`, nothing is saved. Processes `agree` on when, as all take part."""
        self._folder, self._every_seconds = folder, every_seconds
        self._agree, self._before_saving = agree, before_saving
        self._due = time.monotonic() + every_seconds
        self._unsaved: dict[str, Progress] = {}

    def note(self, name: str, progress: Progress) -> None:
        """Takes note of a fit's progress, and saves all unsaved fits if that is due."""
        if self._folder is None:
            return
        self._unsaved[name] = progress
        if self._agree(time.monotonic() >= self._due):
            self.save()

    def save(self) -> None:
        """Saves the fits whose progress has been noted since the last save."""
        if self._folder is None or not self._unsaved:
            return
        self._before_saving()
        self._folder.mkdir(0o700, parents=True, exist_ok=True)  # They hold each row's weight.
        seconds = sum(_save(self._folder / name, one) for name, one in self._unsaved.items())
        self._unsaved.clear()
        self._due = time.monotonic() + self._every_seconds * max(seconds / _QUICK_SAVE_SECONDS, 1)

    def restore(self, name: str, like: FitState) -> Progress | None:
        """The latest complete checkpoint of a fit, with its arrays on the host."""
        if self._folder is None or not peers.ask_leader((self._folder / name).exists):
            return None
        return _restore(self._folder / name, like)


def _manager(folder: Path) -> Any:
    import orbax.checkpoint as ocp

    options = ocp.CheckpointManagerOptions(
        max_to_keep=1, cleanup_tmp_directories=True, enable_async_checkpointing=False
    )
    return ocp.CheckpointManager(folder.absolute(), options=options)


def _save(folder: Path, progress: Progress) -> float:
    """Returns the seconds that writing took."""
    import orbax.checkpoint as ocp

    scores, params = ([candidate[part] for candidate in progress.candidates] for part in (0, 1))
    # As host arrays they carry no sharding, and so open on any number of devices.
    arrays = [np.asarray(leaf) for leaf in jax.tree.leaves((progress.state, params))]
    history = {"scores": scores, "log": progress.log, "seconds": progress.seconds}
    items = ocp.args.Composite(
        arrays=ocp.args.PyTreeSave(arrays), history=ocp.args.JsonSave(history)
    )
    with _orbax_lock, _manager(folder) as manager:
        began = time.monotonic()
        manager.save((manager.latest_step() or 0) + 1, args=items)
        return time.monotonic() - began


def _restore(folder: Path, like: FitState) -> Progress | None:
    import orbax.checkpoint as ocp

    items = ocp.args.Composite(arrays=ocp.args.PyTreeRestore(), history=ocp.args.JsonRestore())
    with _orbax_lock, _manager(folder) as manager:
        if (latest := manager.latest_step()) is None:
            return None
        saved = manager.restore(latest, args=items)
    scores = [Score(*values) for values in saved.history["scores"]]
    structure = jax.tree.structure((like, [like.params] * len(scores)))
    state, params = jax.tree.unflatten(structure, saved.arrays)
    candidates = list(zip(scores, params, strict=True))
    log = saved.history["log"]
    return Progress(len(log), state, candidates, log, saved.history["seconds"])
