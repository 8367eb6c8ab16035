"""Measures a selected model on the test rows. No other code reads them."""

import math

import numpy as np

from fairjax import metrics
from fairjax.data import Categories, Rows, Splits, Table
from fairjax.engine import Predictor
from fairjax.engine.calibration import Calibration
from fairjax.errors import listing
from fairjax.reporting.records import Measurement

_AS_THEY_ARE = Calibration()


def evaluate(
    predictor: Predictor, table: Table, test: Rows, calibration: Calibration = _AS_THEY_ARE
) -> tuple[list[Measurement], list[str]]:
    """A measurement for each sensitive attribute, or one without any; and what is undefined."""
    logits = predictor.logits(table.features, test.positions, test.sensitive)
    predictions, classes, positive = predictor.decide(logits), table.labels.names, table.positive
    everyone = metrics.GroupTable.of(test.labels, predictions, len(classes))
    overall = metrics.utility(everyone, positive)
    overall["auc"] = metrics.auc(test.labels, calibration.logs(logits), positive)
    probabilities = calibration.probabilities(logits)
    overall["brier"] = metrics.brier(test.labels, probabilities)
    if not test.sensitive:
        return [Measurement(attribute=None, metrics=_defined(overall))], []

    measurements, notices = [], []
    for attribute, groups in test.sensitive.items():
        counts = metrics.GroupTable.of(
            test.labels, predictions, len(classes), groups.codes, len(groups.names)
        )
        present = counts.without_empty_groups()
        floors = metrics.sampling_floors(present, positive)
        values = overall | metrics.cell_accuracies(present) | metrics.gaps(present, positive)
        values |= {f"{gap}_floor": floor for gap, floor in floors.items()}
        measurements.append(
            Measurement(
                attribute=attribute,
                metrics=_defined(values),
                groups=list(groups.names),
                counts=np.array(counts).tolist(),
                expected=_sum_by_group(probabilities, groups),
            )
        )
        notices += _undefined_rates(attribute, groups, classes, counts)
    return measurements, notices


def with_training_weights(
    measurements: list[Measurement], splits: Splits, weights: np.ndarray
) -> list[Measurement]:
    """Adds how much weight each group and class of the training rows received."""

    def described(measured: Measurement) -> Measurement:
        if measured.attribute is None:
            return measured
        cells = splits.train.about(measured.attribute).cells(splits.num_classes) + 1
        size = len(measured.groups) * splits.num_classes + 1
        counts, totals = (
            np.bincount(cells, values, size)[1:].reshape(-1, splits.num_classes)
            for values in (None, weights / (weights.mean() or 1))
        )
        means = np.where(counts > 0, totals / np.maximum(counts, 1), np.array(None))
        found = {"train_counts": counts.tolist(), "train_weights": means.tolist()}
        return measured.model_copy(update=found)

    return [described(measured) for measured in measurements]


def _sum_by_group(probabilities: np.ndarray, groups: Categories) -> list[list[float]]:
    size = len(groups.names) + 1
    sums = [np.bincount(groups.codes + 1, of_class, size)[1:] for of_class in probabilities.T]
    return np.transpose(sums).tolist()


def _defined(values: dict[str, float]) -> dict[str, float | None]:
    return {name: None if math.isnan(value) else value for name, value in values.items()}


def _undefined_rates(
    attribute: str, groups: Categories, classes: tuple[str, ...], counts: metrics.GroupTable
) -> list[str]:
    notices = []
    for group, actual in zip(groups.names, counts.actual, strict=True):
        who = f"Group {group!r} of {attribute!r}"
        if not actual.any():
            notices.append(f"{who} has no test rows, and is left out of the gaps.")
        elif not actual.all():
            absent = listing(classes[c] for c in np.flatnonzero(actual == 0))
            notices.append(
                f"{who} has no test rows of class {absent}, so the metrics that need its rate "
                "there are undefined. Merge small groups, or enlarge the test share in data.split."
            )
    return notices
