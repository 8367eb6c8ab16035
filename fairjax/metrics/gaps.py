"""Differences between groups, and how large sampling alone would make them."""

import numpy as np

from fairjax.metrics.table import GroupTable, Rate

GAPS = ("eo_mean", "eo_sum", "eo_max", "dp_gap", "tpr_gap", "fpr_gap", "error_gap")
_DRAWS = 256  # Puts a floor within about 5% of its limit.


def gaps(table: GroupTable, positive: int | None) -> dict[str, float]:
    """Every gap in `GAPS`. One that rests on an undefined rate, or on one group, is NaN.

    Without a `positive` class, the gaps in selection, true positive and false positive rate are
    the largest over all classes, each taken against the rest.
    """
    return _mean_gaps([rate.value[None] for rate in _rates(table)], positive)


def sampling_floors(table: GroupTable, positive: int | None) -> dict[str, float]:
    """The mean of each gap if all groups had the same true rates, at these group sizes."""
    rng = np.random.default_rng(0)

    def redraw(rate: Rate) -> np.ndarray:
        pooled = rate.hits.sum(axis=0) / np.maximum(rate.trials.sum(axis=0), 1)
        hits = rng.binomial(rate.trials, pooled, (_DRAWS, *rate.trials.shape))
        return Rate(hits, rate.trials).value

    return _mean_gaps([redraw(rate) for rate in _rates(table)], positive)


def _rates(table: GroupTable) -> tuple[Rate, ...]:
    return table.recall, table.selection_rate, table.false_positive_rate, table.error_rate


def _mean_gaps(rates: list[np.ndarray], positive: int | None) -> dict[str, float]:
    """Each rate has the shape `[draws, groups, classes]`."""
    if rates[0].shape[1] < 2:
        return dict.fromkeys(GAPS, np.nan)
    recall, selection, false_positive, error = (np.ptp(rate, axis=1) for rate in rates)
    classes = slice(None) if positive is None else [positive]
    by_draw = {
        "eo_mean": _mean_pairwise_distance(rates[0]).mean(axis=1),
        "eo_sum": recall.sum(axis=1),
        "eo_max": recall.max(axis=1),
        "dp_gap": selection[:, classes].max(axis=1),
        "tpr_gap": recall[:, classes].max(axis=1),
        "fpr_gap": false_positive[:, classes].max(axis=1),
        "error_gap": error[:, 0],
    }
    return {name: float(values.mean()) for name, values in by_draw.items()}


def _mean_pairwise_distance(rates: np.ndarray) -> np.ndarray:
    # Once sorted, the step above the k-th value lies between k * (groups - k) pairs.
    groups = rates.shape[1]
    below = np.arange(1, groups)[:, None]
    steps = np.diff(np.sort(rates, axis=1), axis=1)
    return (steps * below * (groups - below)).sum(axis=1) / (groups * (groups - 1) / 2)
