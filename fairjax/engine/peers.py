"""How the processes that train one run agree. Each call must be made by all, in the same order.

All hold the same state and make the same decisions from it. What they cannot know alike is the
clock, signals and files. With one process, nothing here does any work.
"""

import contextlib
import json
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import jax
import numpy as np
from jax.sharding import Mesh

from fairjax.engine.launcher import Target, compile_once
from fairjax.engine.mesh import by_row
from fairjax.errors import InputError
from fairjax.influence import place

_Value = TypeVar("_Value")


def leads() -> bool:
    """Whether this is the process that writes results."""
    return jax.process_index() == 0


def gather(value: Any) -> list[Any]:
    """Each process's JSON value, in the order of their numbers."""
    if jax.process_count() == 1:
        return [value]
    from jax.experimental.multihost_utils import process_allgather

    text = json.dumps(value).encode()
    # A power of two, as each length is compiled for.
    longest = 1 << max(8, int(process_allgather(np.int32(len(text))).max()).bit_length())
    padded = np.frombuffer(text.ljust(longest), np.uint8)
    return [json.loads(row.tobytes()) for row in process_allgather(padded)]


def ask_leader(question: Callable[[], _Value]) -> _Value:
    """The JSON answer of the leader, which alone is asked."""
    with sharing_errors():
        answer = question() if leads() else None
    return gather(answer)[0]


def leaders_copy(array: np.ndarray) -> np.ndarray:
    """For an array that threads may have rounded differently in each process."""
    if jax.process_count() == 1:
        return array
    from jax.experimental.multihost_utils import broadcast_one_to_all

    return np.asarray(broadcast_one_to_all(array))


@contextlib.contextmanager
def sharing_errors() -> Iterator[None]:
    """Raises one process's `InputError` in all, so that none waits for it in vain."""
    try:
        yield
    except InputError as error:
        gather(str(error))
        raise
    for number, message in enumerate(gather(None)):
        if message:
            raise InputError(f"In process {number}: {message}")


class Vote:
    """Tells every process, at the same call, that any of them has said yes.

    The answer is that of the call before, so that no step has to wait for the count.
    """

    def __init__(self, mesh: Mesh) -> None:
        self._mesh = mesh
        self._counting: Any = False

    def __call__(self, yes: bool) -> bool:
        if not self._mesh.is_multi_process:
            return yes
        carried = bool(self._counting)
        ballots = place(np.full(self._mesh.size, yes and not carried), by_row(self._mesh))
        self._counting = compile_once(_any, None, Target(self._mesh), ballots)(ballots)
        return carried


def _any(_: None, ballots: jax.Array) -> jax.Array:
    return ballots.any()
