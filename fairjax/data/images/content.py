"""Identifies files by their content, without reading them again at every start."""

import hashlib
import json
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fairjax.data.raw import sha256_of

# The coarsest clock of a common file system. An edit within one tick leaves the times unchanged.
_TICK_NANOSECONDS = 2 * 10**9
_HEX_DIGITS = 64


def digest(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()


def content_hash(files: Mapping[str, Path], memory: Path) -> str:
    """The SHA-256 of the files' names and bytes, remembered in the folder `memory`."""
    started, names = time.time_ns(), sorted(files)
    stamps = [_stamp(files[name]) for name in names]
    note = memory / digest(names, stamps)
    if note.exists() and len(remembered := note.read_text()) == _HEX_DIGITS:
        return remembered
    found = digest(names, [sha256_of(files[name]) for name in names])
    if all(started - changed > _TICK_NANOSECONDS for *_, changed in stamps):
        memory.mkdir(parents=True, exist_ok=True)
        note.write_text(found)
    return found


def _stamp(path: Path) -> tuple[str, int, int, int]:
    # Copying and unpacking can restore the modification time, but not the time of change.
    status = path.stat()
    return str(path.absolute()), status.st_size, status.st_mtime_ns, status.st_ctime_ns
