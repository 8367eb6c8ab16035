"""Where fairjax keeps what it can fetch or compile again."""

import contextlib
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import filelock
import platformdirs

from fairjax.errors import InputError

OFFLINE = "FAIRJAX_OFFLINE"
_FOLDER, _LEAST_SECONDS = "jax_compilation_cache_dir", "jax_persistent_cache_min_compile_time_secs"


def cache_folder() -> Path:
    """`FAIRJAX_CACHE_DIR`, or else the user's cache. The folder may not exist yet."""
    folder = os.environ.get("FAIRJAX_CACHE_DIR") or platformdirs.user_cache_dir("fairjax")
    return Path(folder).expanduser()


def cache_compilations() -> None:
    """Keeps compiled programs on disk, as compiling takes longer than training a small table."""
    import jax

    if jax.config.values[_FOLDER] is None:
        jax.config.update(_FOLDER, str(cache_folder() / "compiled"))
    jax.config.update(_LEAST_SECONDS, 0)


@contextlib.contextmanager
def caching_compilations() -> Iterator[None]:
    """The same for one call from another program, whose own cache or lack of one then returns."""
    import jax
    from jax.experimental.compilation_cache.compilation_cache import reset_cache

    before = {name: jax.config.values[name] for name in (_FOLDER, _LEAST_SECONDS)}
    if before[_FOLDER] is not None:
        yield
        return
    cache_compilations()
    try:
        yield
    finally:
        for name in reversed(before):  # The folder last: while it is set, other threads keep off.
            jax.config.update(name, before[name])
        reset_cache()


def check_may_prepare(what: object) -> None:
    """Call it before downloading or building anything that the cache lacks."""
    if os.environ.get(OFFLINE):
        raise InputError(
            f"{what} has not been prepared, and this job is offline. First run the same command "
            f"with --prepare in place of --offline, and the same cache (now {cache_folder()})."
        )


def make_once(folder: Path, fill: Callable[[Path], None]) -> None:
    """Gives the folder its name only once it is complete, with one process filling it."""
    if folder.exists():
        return
    check_may_prepare(folder)
    folder.parent.mkdir(parents=True, exist_ok=True)
    partial = folder.with_suffix(".partial")
    with filelock.FileLock(folder.with_suffix(".lock")):
        if folder.exists():
            return
        shutil.rmtree(partial, ignore_errors=True)  # Left by a process that was killed.
        partial.mkdir()
        try:
            fill(partial)
            for path in filter(Path.is_file, partial.rglob("*")):
                with path.open("r+b") as file:
                    os.fsync(file)  # Or a power cut could keep the name and lose the content.
            partial.rename(folder)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
