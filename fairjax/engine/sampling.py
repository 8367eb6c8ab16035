"""Which training rows an epoch visits, and in what order."""

import numpy as np

from fairjax.data import Splits
from fairjax.engine.options import Sampling

_ORDER_STREAM = 2  # The data take the streams 0 and 1 of a seed.


def row_order(seed: int, epoch: int, num_rows: int, visits: np.ndarray | None = None) -> np.ndarray:
    """The order of the training rows, which depends on the seed and the epoch alone.

    Given `visits`, the epoch keeps its length and rows recur in proportion to those. Each count is
    rounded up or down at random, which is less noisy than independent draws.
    """
    # NumPy shuffles many times faster than `jax.random.permutation`, which sorts.
    rng = np.random.default_rng([seed, _ORDER_STREAM, epoch])
    order = rng.permutation(num_rows).astype(np.int32)
    if visits is None:
        return order
    totals = np.cumsum(visits, dtype=np.float64)
    ends = (totals / totals[-1] * num_rows + rng.random()).astype(np.int64).clip(max=num_rows)
    return np.repeat(np.arange(num_rows, dtype=np.int32), np.diff(ends, prepend=0))[order]


def balancing_weights(strata: np.ndarray, sample_weights: np.ndarray | None = None) -> np.ndarray:
    """Weights with a mean of 1 that give every stratum the same total. Stratum -1 keeps 1.

    Given `sample_weights`, it is the products of the two that have those totals.
    """
    sizes = np.bincount(strata + 1, sample_weights)
    even_size = sizes[1:].sum() / (np.count_nonzero(sizes[1:]) or 1)
    return np.where(strata < 0, 1, even_size / sizes[strata + 1])


def fixed_visits(sampling: Sampling | None, data: Splits) -> np.ndarray | None:
    """How often an epoch visits each row, if that is decided by the data."""
    if sampling not in ("classes", "cells"):
        return None
    strata = data.train.labels if sampling == "classes" else data.train.cells(data.num_classes)
    return balancing_weights(strata, data.train.sample_weights)
