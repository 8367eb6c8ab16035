"""FairMap's view of a table: a small grid, over a few inputs with a few steps each."""

import math
from typing import Any, NamedTuple, Self

import jax
import numpy as np
from flax import nnx

from fairjax.data import Scaling, Splits
from fairjax.methods.levels import Levels, quantile_edges
from fairjax.models import ModelOptions, register_internal

_FINE_BINS = 10


class Grid(NamedTuple):
    """A row's cell is `origin` plus the `offsets` of its levels.

    So an input that is at no known level counts as being at its commonest step.
    """

    levels: Levels
    offsets: np.ndarray
    origin: int
    shape: tuple[int, ...]

    @classmethod
    def fit(cls, data: Splits, num_inputs: int, num_steps: int) -> tuple[Self, np.ndarray]:
        """The grid, and the cell of each training row."""
        levels, labels = Levels.fit(data, _FINE_BINS), data.train.labels
        at = levels.of_training_rows(data).T
        rates = np.bincount(at.ravel(), np.tile(labels, len(at))) / np.bincount(at.ravel())
        # The steps of each level, if its input is cut by the rate of positive labels.
        steps = np.stack([quantile_edges(rates[one], num_steps).searchsorted(rates) for one in at])
        by_row = np.take_along_axis(steps, at, axis=1)
        chosen = _most_informative(by_row, labels, num_inputs)
        shape = tuple(by_row[chosen].max(axis=1) + 1)
        commonest = [np.bincount(one).argmax() for one in by_row[chosen]]
        offsets = np.zeros(len(rates), np.int32)
        for axis, place in enumerate(chosen):
            own = np.unique(at[place])
            offsets[own] = (steps[place, own] - commonest[axis]) * math.prod(shape[axis + 1 :])
        origin = int(np.ravel_multi_index(commonest, shape))
        return cls(levels, offsets, origin, shape), origin + offsets[at].sum(axis=0)

    def cells(self, rows: Any) -> Any:
        return self.origin + self.levels.indicate(rows).astype(np.int32) @ self.offsets

    @property
    def steps(self) -> np.ndarray:
        """`[cells, inputs]`: where each cell is."""
        return np.indices(self.shape).reshape(len(self.shape), -1).T


def _most_informative(steps: np.ndarray, labels: np.ndarray, count: int) -> list[int]:
    """One at a time, the input that adds most to what the others say about the label."""
    from sklearn.metrics import mutual_info_score

    def information(cells: np.ndarray) -> float:
        table = np.bincount(2 * cells + labels, minlength=2 * cells.max() + 2).reshape(-1, 2)
        return mutual_info_score(None, None, contingency=table)

    chosen: list[int] = []
    cells, base = np.zeros(len(labels), np.int64), steps.max() + 1
    for _ in range(min(count, len(steps))):
        left = (place for place in range(len(steps)) if place not in chosen)
        chosen.append(max(left, key=lambda place: information(cells * base + steps[place])))
        cells = cells * base + steps[chosen[-1]]
    return chosen


class CellTable(nnx.Module):
    """Looks up the logits, `[cells, groups + 1, 1]`, of a row's cell."""

    def __init__(self, grid: Grid, logits: Any) -> None:
        self.levels = nnx.List(nnx.Variable(array) for array in grid.levels)
        self.offsets, self.origin = nnx.Variable(grid.offsets), nnx.Variable(np.int32(grid.origin))
        self.logits = nnx.Variable(np.asarray(logits, np.float32))

    def __call__(self, inputs: jax.Array) -> jax.Array:
        levels = Levels(*(array[...] for array in self.levels))
        grid = Grid(levels, self.offsets[...], self.origin[...], shape=())
        return self.logits[...][grid.cells(inputs)]


@register_internal
class LookUp(ModelOptions):
    name: str = "look_up"

    def build(self, scaling: Scaling, prior_logits: jax.Array, rngs: nnx.Rngs) -> nnx.Module:
        return CellTable(Grid(Levels(*np.zeros((4, 0))), np.zeros(0), 0, ()), ())
