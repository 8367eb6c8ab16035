"""Differences between groups, and how large sampling alone would make them."""

from collections.abc import Sequence

import numpy as np

from fairjax.metrics.table import GroupTable, Rate

GAPS = ("eo_mean", "eo_sum", "eo_max", "dp_gap", "tpr_gap", "fpr_gap", "error_gap")
_DRAWS = 256  # Puts a floor within about 5% of its limit.


def gaps(table: GroupTable, positive: int | None) -> dict[str, float]:
    """Every gap in `GAPS`. One that rests on an undefined rate, or on one group, is NaN.

    Without a `positive` class, the gaps in selection, true positive and false positive rate are
    the largest over all classes, each taken against the rest.
    """
    return _mean_gaps([rate.value[None] for rate in table.rates], positive)


def sampling_floors(table: GroupTable, positive: int | None) -> dict[str, float]:
    """The mean of each gap if all groups had the same true rates, at these group sizes."""
    rng = np.random.default_rng(0)

    def redraw(rate: Rate) -> np.ndarray:
        pooled = rate.hits.sum(axis=0) / np.maximum(rate.trials.sum(axis=0), 1)
        hits = rng.binomial(rate.trials, pooled, (_DRAWS, *rate.trials.shape))
        return Rate(hits, rate.trials).value

    return _mean_gaps([redraw(rate) for rate in table.rates], positive)


def impact_ratio(table: GroupTable, favourable: int) -> float:
    """The lowest group's rate of the `favourable` decision, as a share of the highest group's."""
    rates = table.selection_rate.value[:, favourable]
    return float(rates.min() / rates.max()) if len(rates) > 1 and rates.max() > 0 else np.nan


def widest_gaps(
    lows: Sequence[np.ndarray], highs: Sequence[np.ndarray], positive: int | None
) -> dict[str, np.ndarray]:
    """A bound on each gap in each draw, if every rate lies between its low and its high value.

    It is the gap itself where those are equal. The arrays follow `GroupTable.rates`, and have the
    shape `[draws, groups, classes]`.
    """
    recall, selection, false_positive, error = (
        high.max(axis=1) - low.min(axis=1) for low, high in zip(lows, highs, strict=True)
    )
    middles, widths = (lows[0] + highs[0]) / 2, highs[0] - lows[0]
    classes = slice(None) if positive is None else [positive]
    return {
        "eo_mean": (_mean_pairwise_distance(middles) + widths.mean(axis=1)).mean(axis=1),
        "eo_sum": recall.sum(axis=1),
        "eo_max": recall.max(axis=1),
        "dp_gap": selection[:, classes].max(axis=1),
        "tpr_gap": recall[:, classes].max(axis=1),
        "fpr_gap": false_positive[:, classes].max(axis=1),
        "error_gap": error[:, 0],
    }


def _mean_gaps(rates: Sequence[np.ndarray], positive: int | None) -> dict[str, float]:
    if rates[0].shape[1] < 2:
        return dict.fromkeys(GAPS, np.nan)
    return {name: float(of.mean()) for name, of in widest_gaps(rates, rates, positive).items()}


def _mean_pairwise_distance(rates: np.ndarray) -> np.ndarray:
    # Once sorted, the step above the k-th value lies between k * (groups - k) pairs.
    groups = rates.shape[1]
    below = np.arange(1, groups)[:, None]
    steps = np.diff(np.sort(rates, axis=1), axis=1)
    return (steps * below * (groups - below)).sum(axis=1) / (groups * (groups - 1) / 2)
