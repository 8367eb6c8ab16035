"""How the processes that share a mesh agree.

All hold the same state, and make the same decisions from it. What they cannot know alike is the
clock, signals and files.
"""

import json
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh

from fairjax.engine.launcher import Target, compile_once
from fairjax.engine.mesh import by_row
from fairjax.errors import InputError
from fairjax.influence import place

_SHARED_ERRORS = {"input": InputError, "system": OSError}


class Peers:
    """Every process must make each call, in the same order. One alone does no work in them.

    The mesh holds the devices either of all processes or of this one.
    """

    def __init__(self, mesh: Mesh) -> None:
        self._mesh, self._alone = mesh, not mesh.is_multi_process
        self._counting: Any = False

    @property
    def leads(self) -> bool:
        """Whether this is the one that writes."""
        return self._alone or jax.process_index() == 0

    def gather(self, value: Any) -> list[Any]:
        """Each process's JSON value, in the order of their numbers."""
        if self._alone:
            return [value]
        from jax.experimental.multihost_utils import process_allgather

        text = json.dumps(value).encode()
        # A power of two, as each length is compiled for.
        longest = 1 << max(8, int(process_allgather(np.int32(len(text))).max()).bit_length())
        padded = np.frombuffer(text.ljust(longest), np.uint8)
        return [json.loads(row.tobytes()) for row in process_allgather(padded)]

    def each[Value](self, task: Callable[[], Value]) -> Value:
        """Raises one process's error in all of them, so that none waits for it in vain."""
        try:
            value = task()
        except tuple(_SHARED_ERRORS.values()) as error:
            self.gather(["input" if isinstance(error, InputError) else "system", str(error)])
            raise
        for number, failure in enumerate(self.gather(None)):
            if failure:
                raise _SHARED_ERRORS[failure[0]](f"In process {number}: {failure[1]}")
        return value

    def leader[Value](self, task: Callable[[], Value]) -> Value:
        """The JSON value of a task that the leader alone does."""
        return self.gather(self.each(task if self.leads else lambda: None))[0]

    def leaders_copy(self, array: np.ndarray) -> np.ndarray:
        """For an array that threads may have rounded differently in each process."""
        if self._alone:
            return array
        from jax.experimental.multihost_utils import broadcast_one_to_all

        return np.asarray(broadcast_one_to_all(array))

    def vote(self, yes: bool) -> bool:
        """Tells all, at the same call, that any has said yes.

        Several get the answer one call late, so that no step has to wait for the count.
        """
        if self._alone:
            return yes
        carried = bool(self._counting)
        ballots = place(np.full(self._mesh.size, yes and not carried), by_row(self._mesh))
        self._counting = compile_once(_any, None, Target(self._mesh), ballots)(ballots)
        return carried


def _any(_: None, ballots: jax.Array) -> jax.Array:
    return ballots.any()
