"""The CSV tables that are built from the records of finished runs."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from fairjax import metrics, storage
from fairjax.reporting.records import Result, result_rows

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
    *("brier", "calibrated_threshold"),
)
GROUP_COLUMNS = (*RUN_COLUMNS, *metrics.GROUP_COLUMNS, "observed_rate", "predicted_rate")


def results_csv(results: Sequence[Result]) -> str:
    return storage.to_csv(result_rows(results), RESULT_COLUMNS)


def groups_csv(results: Sequence[Result]) -> str:
    """The by-group table: one row for each run, attribute, group and class."""
    return storage.to_csv([row for result in results for row in _group_rows(result)], GROUP_COLUMNS)


def _group_rows(result: Result) -> Iterator[dict[str, Any]]:
    for measured in filter(lambda measured: measured.groups, result.measurements):
        table = metrics.GroupTable(*map(np.array, measured.counts))
        run = (result.method, result.setting, result.seed, measured.attribute)
        expected = np.broadcast_to(measured.expected or np.nan, table.actual.shape)
        rates = (metrics.Rate(rows, table.sizes).value.ravel() for rows in (table.actual, expected))
        records = table.records(measured.groups, result.classes)
        for record, observed, predicted in zip(
            records, *map(np.ndarray.tolist, rates), strict=True
        ):
            shares = {"observed_rate": observed, "predicted_rate": predicted}
            yield dict(zip(RUN_COLUMNS, run, strict=True)) | record | shares
