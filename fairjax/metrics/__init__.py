"""Utility and fairness metrics, all derived from one by-group table. Needs nothing but NumPy."""

from fairjax.metrics.gaps import GAPS, gaps, sampling_floors
from fairjax.metrics.table import GroupTable, Rate
from fairjax.metrics.utility import auc, cell_accuracies, utility

__all__ = [
    "GAPS",
    "GroupTable",
    "Rate",
    "auc",
    "cell_accuracies",
    "gaps",
    "sampling_floors",
    "utility",
]
