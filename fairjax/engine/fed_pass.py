"""Scores or embeds rows that the host feeds, a batch at a time."""

import math
from typing import Any

import numpy as np

from fairjax.engine.feed import feed, like_a_batch
from fairjax.engine.launcher import Target, compile_once
from fairjax.engine.mesh import on_cpu
from fairjax.engine.programs import Method, Network

# Pixels on each device. A CPU is fastest while the maps fit in its cache.
_CPU_PIXELS, _ACCELERATOR_PIXELS = 1 << 19, 1 << 23
_MOST_ROWS = 1024


class FedPass:
    """Compiles `method` once, for any parameters and any rows of `features`."""

    def __init__(
        self, method: Method, network: Network, params: Any, buffers: Any, features: Any
    ) -> None:
        self._mesh, self._buffers, self._features = network.mesh, buffers, features
        pixels = _CPU_PIXELS if on_cpu(self._mesh) else _ACCELERATOR_PIXELS
        fitting = max(3 * pixels // math.prod(features.shape[1:]), 1)
        self._size = min(fitting, _MOST_ROWS) * self._mesh.size
        batch = like_a_batch(features, self._size, self._mesh)
        self._program = compile_once(method, network, Target(self._mesh), params, buffers, batch)

    def __call__(self, params: Any, rows: np.ndarray) -> np.ndarray:
        padded = np.pad(rows.astype(np.int32), (0, -len(rows) % self._size), constant_values=-1)
        outputs: list[Any] = []
        for batch in feed(self._features, padded.reshape(-1, self._size), self._mesh):
            outputs.append(self._program(params, self._buffers, batch))
            if len(outputs) > 1:  # Waiting for the one before keeps the queue of batches short.
                outputs[-2] = np.asarray(outputs[-2])
        return np.concatenate(outputs)[: len(rows)]
