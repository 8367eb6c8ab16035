"""Estimates a model's gaps and its loss of accuracy, with less noise than validation rows have.

Both follow one rule. They are measured on the training and validation rows together, which are
many, but may mislead: the model has seen the former, and groups are only inferred. The result is
then held within sampling error of what the validation rows alone show, which are few but true.

Arrays have the rows last: the training rows, and then the validation rows.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from fairjax import metrics
from fairjax.data import Categories, Splits
from fairjax.methods.thin_cells import FEWEST_ROWS, MORE_ROWS, describe_thin

Gap = Literal["eo", "dp", "tpr", "fpr", "error"]

_LEEWAY = 1.5  # Standard errors.


def all_labels(data: Splits) -> np.ndarray:
    return np.concatenate([data.train.labels, data.validation.labels])


def one_hot(codes: np.ndarray, size: int) -> np.ndarray:
    return (np.arange(size)[:, None] == codes).astype(np.float32)


def cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """`a @ b.T`, without BLAS, whose threads would go on spinning and slow the next refit."""
    return np.einsum("ir,jr->ij", a, b)


class Differences(NamedTuple):
    """Each group's rates minus those of all groups together, as flat vectors."""

    estimated: np.ndarray
    noise: np.ndarray  # About the standard error of each.
    on_validation: np.ndarray

    @property
    def size(self) -> float:
        """With two groups, the gap: `eo_sum`, `dp_gap` and so on."""
        return float(np.abs(self.estimated).sum())

    def cover(self, values: np.ndarray, errors: float) -> bool:
        """Whether each of `values` is within this many standard errors of zero."""
        return bool((np.abs(values) <= errors * self.noise).all())


class Attribute:
    """Compares the rates that a gap names between the groups of one attribute."""

    def __init__(
        self, gap: Gap, data: Splits, classes: np.ndarray, groups: Categories, inferred: np.ndarray
    ) -> None:
        self._gap, self._positive, self._classes = gap, data.positive, classes
        self.inferred, self._known = inferred, one_hot(groups.codes, len(groups.names))
        self._validation = np.s_[:, len(data.train.labels) :]
        known = self._known[:, ~groups.missing()]
        missed = np.mean((known - inferred[self._validation][:, ~groups.missing()]) ** 2, axis=1)
        self._unexplained = np.minimum(missed / known.var(axis=1), 1)[:, None]
        self._trials = self._on_validation(classes).trials
        # A rate that no validation row has may not exist at all.
        self._compared = (self._trials > 0) & (self._trials < self._trials.sum(axis=0))

    def differences(self, decisions: np.ndarray) -> Differences:
        """From `[classes, rows]`, which is 1 at each row's predicted class."""
        pooled, checked = self._on_all_rows(decisions), self._on_validation(decisions)
        overall = _overall(pooled).clip(0, 1)
        many, few = (overall * (1 - overall) * _variance_factor(r) for r in (pooled, checked))
        shown = _from_overall(checked)
        slack = np.where(self._trials < FEWEST_ROWS, np.inf, _LEEWAY * np.sqrt(few))
        estimated = _from_overall(pooled).clip(shown - slack, shown + slack)
        noise = np.sqrt(many + self._unexplained * few)
        return Differences(*(values[self._compared] for values in (estimated, noise, shown)))

    def slopes(self, change: np.ndarray) -> np.ndarray:
        """What a change in the decisions adds to the differences, which are linear in them."""
        return _from_overall(self._on_all_rows(change))[self._compared]

    def _on_all_rows(self, decisions: np.ndarray) -> metrics.Rate:
        return rates(self._gap, self._positive, self.inferred, self._classes, decisions)

    def _on_validation(self, decisions: np.ndarray) -> metrics.Rate:
        rows = (self._classes[self._validation], decisions[self._validation])
        return rates(self._gap, self._positive, self._known, *rows)


def rates(
    gap: Gap, positive: int | None, members: np.ndarray, classes: np.ndarray, decisions: np.ndarray
) -> metrics.Rate:
    """`[groups, rates]` for a gap. Rows may count in part towards a group or a decision."""
    counts = (cross(members, part) for part in (classes, decisions, classes * decisions))
    table = metrics.GroupTable(*(count.astype(np.float64) for count in counts))
    if gap in ("eo", "error"):
        return table.recall if gap == "eo" else table.error_rate
    rate = {"dp": table.selection_rate, "tpr": table.recall, "fpr": table.false_positive_rate}[gap]
    return rate if positive is None else metrics.Rate(*(part[:, [positive]] for part in rate))


def _overall(rate: metrics.Rate) -> np.ndarray:
    return rate.hits.sum(axis=0) / _nonzero(rate.trials.sum(axis=0))


def _from_overall(rate: metrics.Rate) -> np.ndarray:
    return rate.hits / _nonzero(rate.trials) - _overall(rate)


def _variance_factor(rate: metrics.Rate) -> np.ndarray:
    """The variance of `_from_overall`, for each unit of the variance of a row."""
    return 1 / _nonzero(rate.trials) - 1 / _nonzero(rate.trials.sum(axis=0))


def _nonzero(trials: np.ndarray) -> np.ndarray:
    return np.maximum(trials, 1e-9)


def too_few_rows(gap: Gap, data: Splits) -> Iterator[str]:
    """A notice for each attribute that has a rate with too few validation rows."""
    classes = one_hot(data.validation.labels, data.num_classes)
    for attribute, groups in data.validation.sensitive.items():
        members = one_hot(groups.codes, len(groups.names))
        fewest = rates(gap, data.positive, members, classes, classes).trials.min(axis=1)
        if counts := describe_thin(groups, fewest, data):
            yield (
                f"Too few validation rows to measure the gap {gap!r} by {attribute!r}: {counts}. "
                f"A rate with under {FEWEST_ROWS} rows rests on inferred groups alone, and one "
                f"with none is left out. {MORE_ROWS}"
            )


class Ledger:
    """Counts the accuracy that a model has lost against the unweighted one."""

    def __init__(self, data: Splits, unweighted: np.ndarray, balanced: bool) -> None:
        """With `balanced`, the loss is the larger of those in plain and class-balanced accuracy."""
        self._labels = all_labels(data)
        self._first, self._correct = len(data.train.labels), unweighted == self._labels
        self._worth = [np.ones(len(self._labels), np.float32)]
        if balanced:
            splits = (data.train.labels, data.validation.labels)
            worth = [(len(y) / data.num_classes / np.bincount(y).clip(1))[y] for y in splits]
            self._worth.append(np.concatenate(worth, dtype=np.float32))

    def spent(self, predictions: np.ndarray) -> float:
        lost = np.subtract(self._correct, predictions == self._labels, dtype=np.float32)
        return max(self._estimate(worth * lost) for worth in self._worth)

    def _estimate(self, lost: np.ndarray) -> float:
        checked, deviation = lost[self._first :], np.sqrt(np.mean(lost**2))
        shown, slack = checked.mean(), _LEEWAY * deviation / np.sqrt(len(checked))
        # A search stops where this estimate meets its budget, and so favours lucky rows.
        cautious = lost.mean() + deviation / np.sqrt(len(lost)) / 2
        return float(np.clip(cautious, shown - slack, shown + slack))
