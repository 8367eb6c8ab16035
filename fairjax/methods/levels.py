"""A table's inputs as discrete levels, for the methods that count rows."""

import itertools
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np

from fairjax.data import Splits, Table
from fairjax.data.groups import names_to_read
from fairjax.errors import InputError

_BLOCK_VALUES = 1 << 22


class Levels(NamedTuple):
    """A row is at a level if its value in that level's column is in (low, high].

    A training row is at one level of each input. Another row may be at none, if its category or
    its being blank was not seen in training. Training rows of rare categories are counted at a last
    level, whose range is empty.
    """

    inputs: Any  # Places in `layout.features`.
    columns: Any
    lows: Any
    highs: Any

    @classmethod
    def fit(cls, data: Splits, bins: int) -> Self:
        """Each category and each blank is a level, and each number has up to `bins`.

        The sensitive column is left out, as these methods are handed the group apart from it.
        """
        matrix, is_number = np.asarray(data.features), data.layout.is_number()

        def levels() -> Iterator[tuple[int, int, float, float]]:
            placed: Counter[int] = Counter()
            for column, place in enumerate(data.layout.feature_of_column()):
                if data.layout.features[place].name in names_to_read(data.train.sensitive):
                    continue
                values = matrix[data.train.positions, column]
                placed[place] += (~np.isnan(values) if is_number[column] else values == 1).sum()
                if is_number[column] and len(present := values[~np.isnan(values)]):
                    edges = [-np.inf, *quantile_edges(present, bins), np.inf]
                    yield from ((place, column, *ends) for ends in itertools.pairwise(edges))
                elif (values == 1).any():
                    yield place, column, 0, 1
            yield from ((place, 0, 0, 0) for place, rows in placed.items() if rows < len(values))

        inputs, columns, lows, highs = np.reshape(list(levels()), (-1, 4)).T
        return cls(*np.array([inputs, columns], np.int32), *np.array([lows, highs], np.float32))

    def indicate(self, rows: Any) -> Any:
        """`[rows, levels]` booleans, from NumPy's arrays or from JAX's."""
        values = rows[:, self.columns]
        return (values > self.lows[None, :]) & (values <= self.highs[None, :])

    def of_training_rows(self, data: Splits) -> np.ndarray:
        """`[rows, inputs]`: the level at which each training row is, for each input."""
        matrix, positions = np.asarray(data.features), data.train.positions
        blocks = np.array_split(positions, 1 + len(positions) * len(self.columns) // _BLOCK_VALUES)
        _, slots = np.unique(self.inputs, return_inverse=True)
        last = np.zeros(slots.max() + 1, np.intp)
        np.maximum.at(last, slots, np.arange(len(slots)))

        def of(block: np.ndarray) -> np.ndarray:
            at = np.tile(last, (len(block), 1))
            rows, found = self.indicate(matrix[block]).nonzero()
            at[rows, slots[found]] = found
            return at

        return np.concatenate([of(block) for block in blocks])


def quantile_edges(values: np.ndarray, bins: int) -> np.ndarray:
    """The inclusive upper ends of all but the last of up to `bins` bins of about equal size.

    scikit-learn's `KBinsDiscretizer` would make one bin of a column that is mostly 0.
    """
    distinct = np.unique(values)
    if len(distinct) <= bins:
        return distinct[:-1]
    quantiles = np.quantile(values, np.arange(1, bins) / bins, method="inverted_cdf")
    return np.unique(np.minimum(quantiles, distinct[-2]))


def check_other_inputs(table: Table) -> None:
    if [feature.name for feature in table.layout.features] in ([name] for name in table.sensitive):
        raise InputError(
            "Naive Bayes and FairMap need an input beside the sensitive column. Add one."
        )
