"""What a command needs from a cluster: its peers, its accelerator, and notice of preemption."""

import contextlib
import os
import signal
import sys
import threading
from collections.abc import Iterator
from typing import NamedTuple, NoReturn

from fairjax.errors import InputError

REQUEUE = 75  # EX_TEMPFAIL of sysexits.h: the same command will carry on.


class Peers(NamedTuple):
    """Where the other processes are: found through a scheduler, or else as given."""

    scheduler: str | None
    coordinator: str | None
    processes: int | None
    process_id: int | None
    timeout: int


def join(peers: Peers) -> None:
    """Makes JAX see the devices of all processes. Call it before anything asks for a device."""
    import jax

    from fairjax.engine.peers import gather

    # JAX would take SIGTERM for a protocol of its own.
    jax.config.update("jax_enable_preemption_service", False)
    missing = (
        f"Error: not all processes joined within {peers.timeout} seconds. Check that each one "
        "started and can reach the coordinator, or raise --peer-timeout."
    )
    # At its own time limit JAX aborts the process, with a stack trace.
    watchdog = threading.Timer(peers.timeout, leave, (missing, 1))
    watchdog.start()
    try:
        jax.distributed.initialize(
            peers.coordinator,
            peers.processes,
            peers.process_id,
            cluster_detection_method=_detector(peers.scheduler),
            coordinator_bind_address=peers.coordinator,
            initialization_timeout=peers.timeout + 10,
            heartbeat_timeout_seconds=peers.timeout,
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
    # Connections are made on first use, with less patience than loading data may call for.
    gather(None)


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
        remedy = {"gpu": 'Install ".[cuda]"', "tpu": 'Install ".[tpu]"'}.get(wanted, "Set it")
        raise InputError(
            f"--accelerator is {wanted}, but JAX's devices are {found}. {remedy}, and check "
            "JAX_PLATFORMS and what the job was allocated."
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


def leave(message: str, status: int) -> NoReturn:
    """Exits without JAX's farewell, which would wait for the other processes."""
    print(message, file=sys.stderr, flush=True)
    sys.stdout.flush()
    os._exit(status)
