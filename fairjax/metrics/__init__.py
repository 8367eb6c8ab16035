"""Utility and fairness metrics, all derived from one by-group table. Needs no JAX."""

from fairjax.metrics.gaps import GAPS, gaps, impact_ratio, sampling_floors
from fairjax.metrics.intervals import (
    Interval,
    Resampling,
    gap_intervals,
    impact_ratio_interval,
    rate_limits,
)
from fairjax.metrics.table import GROUP_COLUMNS, RATES, GroupTable, Rate
from fairjax.metrics.utility import auc, brier, cell_accuracies, utility

__all__ = [
    "GAPS",
    "GROUP_COLUMNS",
    "RATES",
    "GroupTable",
    "Interval",
    "Rate",
    "Resampling",
    "auc",
    "brier",
    "cell_accuracies",
    "gap_intervals",
    "gaps",
    "impact_ratio",
    "impact_ratio_interval",
    "rate_limits",
    "sampling_floors",
    "utility",
]
