"""One fit's checkpoints on disk. Orbax commits each whole or not at all, and keeps the latest.

Importing Orbax takes a second, so import this module only where it is used.
"""

import dataclasses
import io
import json
import logging
import threading
import time
import zipfile
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from fairjax.errors import InputError
from fairjax.paths import is_remote

# Orbax numbers its operations across the whole process, so threads take turns.
_lock = threading.Lock()
# Orbax raises a failed write, and would also print its traceback.
logging.getLogger("absl").addFilter(lambda record: "_SignalingThread" not in str(record.msg))


class _Handler(ocp.CheckpointHandler):
    """Orbax's own handler writes host arrays only in process 0, whichever run they are of."""

    def save(self, directory: Path, args: _Contents) -> None:
        with (directory / "arrays.npz").open("wb") as file:
            np.savez(file, *args.arrays, allow_pickle=False)
        (directory / "history.json").write_text(json.dumps(args.history))

    def restore(self, directory: Path, args: Any = None) -> _Contents:
        with np.load(io.BytesIO((directory / "arrays.npz").read_bytes())) as file:
            arrays = list(file.values())
        return _Contents(arrays, json.loads((directory / "history.json").read_bytes()))


@ocp.args.register_with_handler(_Handler, for_save=True, for_restore=True)
@dataclasses.dataclass
class _Contents(ocp.args.CheckpointArgs):
    arrays: list[np.ndarray] = dataclasses.field(default_factory=list)
    history: Any = None


def save(folder: Path, arrays: list[np.ndarray], history: Any) -> float:
    """Returns the seconds of writing. The one before is removed once this one is complete."""
    folder.mkdir(parents=True, exist_ok=True)
    with _lock, _manager(folder, cleanup_tmp_directories=True) as manager:
        began = time.monotonic()
        manager.save((manager.latest_step() or 0) + 1, args=_Contents(arrays, history))
        return time.monotonic() - began


def latest(folder: Path) -> int | None:
    """The number of the latest complete checkpoint."""
    with _lock, _manager(folder) as manager:
        return manager.latest_step()


def load(folder: Path, number: int) -> tuple[list[np.ndarray], Any]:
    try:
        with _lock, _manager(folder) as manager:
            contents = manager.restore(number, args=_Contents())
    except EOFError, FileNotFoundError, ValueError, zipfile.BadZipFile:
        raise InputError(
            f"The checkpoint in {folder} is damaged. Remove that folder to train its fit again."
        ) from None
    return contents.arrays, contents.history


def _manager(folder: Path, **options: Any) -> Any:
    """For this process alone: the caller keeps any others in step."""
    me = jax.process_index()
    return ocp.CheckpointManager(
        folder if is_remote(folder) else folder.absolute(),
        options=ocp.CheckpointManagerOptions(
            max_to_keep=1,
            create=False,
            enable_async_checkpointing=False,
            multiprocessing_options=ocp.options.MultiprocessingOptions(me, {me}),
            **options,
        ),
    )
