"""What a command needs from a cluster: its peers, its accelerator, and notice of preemption."""

import contextlib
import os
import re
import signal
import sys
import threading
from collections.abc import Iterator
from typing import NamedTuple, NoReturn

from fairjax.errors import InputError

REQUEUE = 75  # EX_TEMPFAIL of sysexits.h: the same command will carry on.
_FAREWELL_SECONDS = 5
_MOST_SILENCE_SECONDS = 100  # Hosts may start minutes apart, but a live one is never so quiet.
# In the messages of JAX's collectives and of its coordinator.
_TRANSPORTS = ("gloo", "nccl", "coordination service")


class Rendezvous(NamedTuple):
    """Where the other processes are: found through a scheduler, or else as given."""

    scheduler: str | None
    coordinator: str | None
    processes: int | None
    process_id: int | None
    timeout: int


def join(peers: Rendezvous) -> None:
    """Makes JAX see the devices of all processes. Call it before anything asks for a device."""
    import jax
    from jax.experimental import multihost_utils

    # JAX would take SIGTERM for a protocol of its own.
    jax.config.update("jax_enable_preemption_service", False)
    missing = (
        f"Error: not all processes joined within {peers.timeout} seconds. Check that each one "
        "started and can reach the coordinator, or raise --peer-timeout."
    )
    # At its own time limit JAX aborts the process, with a stack trace.
    watchdog = threading.Timer(peers.timeout, _exit_now, (1, missing))
    watchdog.start()
    try:
        jax.distributed.initialize(
            peers.coordinator,
            peers.processes,
            peers.process_id,
            cluster_detection_method=_detector(peers.scheduler),
            coordinator_bind_address=_bind_address(peers.coordinator),
            initialization_timeout=peers.timeout + 10,
            heartbeat_timeout_seconds=min(peers.timeout, _MOST_SILENCE_SECONDS),
            shutdown_timeout_seconds=peers.timeout,
        )
    except (KeyError, ValueError, RuntimeError, ImportError) as error:
        how = f"through {peers.scheduler}" if peers.scheduler else f"at {peers.coordinator}"
        raise InputError(
            f"Cannot find the other processes {how}: {error!r}. Start the command with a script "
            "of launch/, or check --coordinator, --processes and --process-id."
        ) from None
    finally:
        watchdog.cancel()
    if jax.default_backend() == "gpu":
        # Hosts tune their kernels together, and would wait for one that found its program cached.
        jax.config.update("jax_enable_compilation_cache", False)
    # Connections are made on first use, with less patience than loading data may call for.
    multihost_utils.sync_global_devices("joined")


def _bind_address(coordinator: str | None) -> str | None:
    """JAX listens on every interface by default. A host's own name may resolve to loopback."""
    is_address = re.fullmatch(r"(localhost|[\d.]+|\[.*\]):\d+", coordinator or "")
    return coordinator if is_address else None


def _detector(scheduler: str | None) -> str:
    """JAX's name for it. Left to itself, JAX would try them all."""
    if scheduler == "tpu":
        return "gketpu" if "TPU_WORKER_HOSTNAMES" in os.environ else "gcetpu"
    return scheduler or "deactivate"


def require_accelerator(wanted: str) -> None:
    """Without this, JAX would fall back to the CPU and spend the allocation there."""
    import jax

    try:
        found = jax.default_backend()
    except RuntimeError as error:
        found = f"none ({error})"
    if found != wanted:
        extra = {"gpu": ', that ".[cuda]" is installed', "tpu": ', that ".[tpu]" is installed'}
        raise InputError(
            f"--accelerator is {wanted}, but JAX's devices are {found}. Check what the job was "
            f"allocated{extra.get(wanted, '')}, and JAX_PLATFORMS."
        )


@contextlib.contextmanager
def stopping_on_sigterm(stop: threading.Event) -> Iterator[None]:
    """Within it, SIGTERM sets `stop`."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, lambda *_: stop.set())
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def is_lost_contact(error: BaseException) -> bool:
    """JAX has no class for this: it raises a `ValueError` or a `RuntimeError`."""
    return _has_joined() and any(word in str(error).casefold() for word in _TRANSPORTS)


def leave(status: int) -> NoReturn:
    """Exits together with any other processes or, if they do not follow, without them.

    JAX aborts a process whose coordinator has gone, before it can give its own message or status.
    """
    if not _has_joined():
        sys.exit(status)
    import jax

    threading.Timer(_FAREWELL_SECONDS, _exit_now, (status,)).start()
    with contextlib.suppress(RuntimeError):
        jax.distributed.shutdown()
    _exit_now(status)


def _has_joined() -> bool:
    return "jax" in sys.modules and sys.modules["jax"].distributed.is_initialized()


def _exit_now(status: int, message: str = "") -> NoReturn:
    sys.stdout.flush()
    print(message, end=message and "\n", file=sys.stderr, flush=True)
    os._exit(status)
