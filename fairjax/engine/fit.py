"""What training hands back."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from fairjax.engine.predictor import Predictor
from fairjax.engine.selection import Score


class Search(NamedTuple):
    """The record of a method that chose among weightings by a rule of its own."""

    rule: str
    chosen: Mapping[str, float]  # The winner's setting. Empty if the unweighted model won.
    unweighted: Predictor  # ERM, fitted in the same way.
    unweighted_accuracy: float
    standing: Any  # The winner's measurements on the validation rows.
    cost: Callable[[Any], float]  # The rule, for the standing of this search or of another.
    candidates: list[dict[str, Any]]  # How each did on the validation rows.
    by_row: Mapping[str, np.ndarray]  # Columns with a value for each training row.
    predicted_change: float  # Of the quantity that the weights were to lower.
    achieved_change: float


class Fit(NamedTuple):
    """The selected model of a fit, and how it came about."""

    predictor: Predictor
    score: Score
    log: list[dict[str, float]]  # One entry for each epoch.
    seconds: float
    notices: tuple[str, ...] = ()
    search: Search | None = None
    weights: np.ndarray | None = None  # Of each training row, in the last epoch or the last refit.
    rule_state: Any = None  # Of its reweighting rule, after the last refresh.
