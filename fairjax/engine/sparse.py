"""Keeps only the entries of a table that are not zero, where indicators make most of them so."""

import numpy as np

from fairjax.data import Scaling
from fairjax.models.dense import SparseRows

_LEAST_WIDTH = 512
_LEAST_THINNING = 16  # Looking up a row of a kernel costs about as much as this many products.
_BLOCK_VALUES = 1 << 20


def sparse_rows(table: np.ndarray, scaling: Scaling) -> SparseRows | None:
    """The same rows, or None if a perceptron would be no faster on them."""
    rows, width = table.shape
    if width < _LEAST_WIDTH:
        return None
    centred = np.asarray(scaling.shift) != 0  # A zero there is not one for the model.
    blocks = []
    for block in np.array_split(table, 1 + rows * width // _BLOCK_VALUES):
        kept = np.flatnonzero((block != 0) | centred)
        counts = np.bincount(kept // width, minlength=len(block))
        if counts.max(initial=0) * _LEAST_THINNING > width:
            return None
        blocks.append((counts, kept % width, block.ravel()[kept]))
    counts, columns, values = map(np.concatenate, zip(*blocks, strict=True))

    # A short row is filled with NaN, which a model reads as 0.
    filled = np.arange(counts.max(initial=1)) < counts[:, None]
    found = SparseRows(np.zeros(filled.shape, np.int32), np.full(filled.shape, np.nan, np.float32))
    found.columns[filled], found.values[filled] = columns, values
    return found
