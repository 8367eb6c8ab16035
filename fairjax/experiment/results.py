"""The record of a finished run, and the tables that are built from those records."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from pydantic import BaseModel

from fairjax import metrics
from fairjax.experiment import storage

RUN_COLUMNS = ("method", "setting", "seed", "attribute")
RESULT_COLUMNS = (
    *RUN_COLUMNS,
    *("sensitive_use", "sensitive_as_input", "selection", "epoch", "tuned"),
    *("n_train", "n_test", "accuracy", "f1", "auc"),
    *("balanced_accuracy", "worst_group_accuracy", "accuracy_std"),
    *metrics.GAPS,
    "train_seconds",
    "threshold",
    *(f"{gap}_floor" for gap in metrics.GAPS),
    *("predicted_change", "achieved_change"),
)
GROUP_COLUMNS = (
    *RUN_COLUMNS,
    *("group", "class", "n_group", "n_actual", "n_predicted", "n_correct"),
    *("selection_rate", "tpr", "fpr", "error_rate"),
)


class Measurement(BaseModel):
    """A model's test metrics for one sensitive attribute. An undefined one is None."""

    attribute: str | None
    metrics: dict[str, float | None]
    groups: list[str] = []
    counts: list[list[list[int]]] = []  # The fields of a `GroupTable`.
    # By group and class: the training rows, and their mean weight in the last epoch. The mean of
    # all rows is 1. Both are empty for a method that weights no rows.
    train_counts: list[list[int]] = []
    train_weights: list[list[float | None]] = []


class Result(BaseModel):
    """The contents of a run's result.json."""

    method: str  # The label.
    name: str
    setting: str
    point: dict[str, Any]
    data: dict[str, Any]  # The options of the data set.
    fitting: dict[str, Any]  # Those of `model` and `train`, before any tuning.
    seed: int
    sensitive_use: str
    sensitive_as_input: bool
    selection: str
    epoch: int
    tuned: str
    threshold: float | None
    n_train: int
    n_test: int
    train_seconds: float
    classes: list[str]
    measurements: list[Measurement]
    unweighted: list[Measurement] = []  # Of the model that a search started from.
    predicted_change: float | None = None
    achieved_change: float | None = None
    notices: list[str]
    versions: dict[str, str]


def result_rows(results: Sequence[Result]) -> list[dict[str, Any]]:
    """One row for each run and attribute."""
    return [
        vars(result)
        | {"attribute": measured.attribute, "unweighted": before and before.metrics}
        | measured.metrics
        for result in results
        for measured, before in itertools.zip_longest(result.measurements, result.unweighted)
    ]


def results_csv(results: Sequence[Result]) -> str:
    return storage.to_csv(result_rows(results), RESULT_COLUMNS)


def groups_csv(results: Sequence[Result]) -> str:
    """The by-group table: one row for each run, attribute, group and class."""
    return storage.to_csv([row for result in results for row in _group_rows(result)], GROUP_COLUMNS)


def _group_rows(result: Result) -> Iterator[dict[str, Any]]:
    for measured in filter(lambda measured: measured.groups, result.measurements):
        table = metrics.GroupTable(*map(np.array, measured.counts))
        rates = (table.selection_rate, table.recall, table.false_positive_rate, table.error_rate)
        columns = np.broadcast_arrays(table.sizes, *table, *(rate.value for rate in rates))
        run = (result.method, result.setting, result.seed, measured.attribute)
        for g, c in np.ndindex(table.actual.shape):
            values = (measured.groups[g], result.classes[c], *(of[g, c].item() for of in columns))
            yield dict(zip(GROUP_COLUMNS, run + values, strict=True))
