"""The counts under every metric."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

RATES = ("selection_rate", "tpr", "fpr", "error_rate")
GROUP_COLUMNS = ("group", "class", "n_group", "n_actual", "n_predicted", "n_correct", *RATES)


class Rate(NamedTuple):
    """A fraction, for each group and class, that keeps its counts."""

    hits: np.ndarray
    trials: np.ndarray

    @property
    def value(self) -> np.ndarray:
        """NaN where there were no trials: an undefined rate is not a rate of zero."""
        return self.hits / np.where(self.trials > 0, self.trials, np.nan)


class GroupTable(NamedTuple):
    """Counts of rows, each of shape `[groups, classes]`."""

    actual: np.ndarray  # Rows with this label.
    predicted: np.ndarray  # Rows with this prediction.
    correct: np.ndarray  # Rows with both.

    @classmethod
    def of(
        cls,
        labels: np.ndarray,
        predictions: np.ndarray,
        num_classes: int,
        groups: np.ndarray | None = None,
        num_groups: int = 1,
    ) -> Self:
        """Counts integer-coded rows. Group -1 is unknown, and is left out."""
        # Unknown rows are counted in an extra first line of the table, which is then cut off.
        line = num_classes if groups is None else (groups.astype(np.int64) + 1) * num_classes
        cells = line + labels

        def tally(cells: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
            counts = np.bincount(cells, weights, (num_groups + 1) * num_classes)
            return counts.astype(np.int64).reshape(-1, num_classes)[1:]

        return cls(tally(cells), tally(line + predictions), tally(cells, labels == predictions))

    @property
    def sizes(self) -> np.ndarray:
        """Rows in each group, as a column."""
        return self.actual.sum(axis=1, keepdims=True)

    @property
    def recall(self) -> Rate:
        """The accuracy in each (group, label) cell: each class's true positive rate."""
        return Rate(self.correct, self.actual)

    @property
    def false_positive_rate(self) -> Rate:
        return Rate(self.predicted - self.correct, self.sizes - self.actual)

    @property
    def selection_rate(self) -> Rate:
        return Rate(self.predicted, np.broadcast_to(self.sizes, self.predicted.shape))

    @property
    def error_rate(self) -> Rate:
        return Rate(self.sizes - self.correct.sum(axis=1, keepdims=True), self.sizes)

    @property
    def rates(self) -> tuple[Rate, Rate, Rate, Rate]:
        """The rates under the gaps."""
        return self.recall, self.selection_rate, self.false_positive_rate, self.error_rate

    @property
    def named_rates(self) -> dict[str, Rate]:
        """The same by their names in `RATES`."""
        recall, selection, *others = self.rates
        return dict(zip(RATES, (selection, recall, *others), strict=True))

    def records(self, groups: Sequence[str], classes: Sequence[str]) -> Iterator[dict[str, Any]]:
        """The `GROUP_COLUMNS` of each group and class."""
        rates = self.named_rates.values()
        columns = np.broadcast_arrays(self.sizes, *self, *(rate.value for rate in rates))
        for g, c in np.ndindex(self.actual.shape):
            values = (groups[g], classes[c], *(column[g, c].item() for column in columns))
            yield dict(zip(GROUP_COLUMNS, values, strict=True))

    def without_empty_groups(self) -> Self:
        present = self.sizes[:, 0] > 0
        return type(self)(*(counts[present] for counts in self))
