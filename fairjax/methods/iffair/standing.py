"""IFFair's rule for choosing a model: the lowest fairness score among those that keep utility."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from fairjax import metrics
from fairjax.data import Rows
from fairjax.engine import Score
from fairjax.engine.threshold import decide

_GAPS = ("dp_gap", "fpr_gap", "tpr_gap", "error_gap")
_UTILITIES = ("validation_accuracy", "f1", "auc")


class Standing(NamedTuple):
    """A model's measurements on the validation rows."""

    gaps: np.ndarray  # The second group's rate minus the first's.
    utilities: np.ndarray
    collapsed: bool = False

    @classmethod
    def of(cls, logits: np.ndarray, score: Score, rows: Rows) -> Self:
        predictions = decide(logits, score.cut)
        table = metrics.GroupTable.of(rows.labels, predictions, 2, rows.groups.codes, 2)
        rates = (table.selection_rate, table.false_positive_rate, table.recall, table.error_rate)
        f1 = metrics.utility(metrics.GroupTable.of(rows.labels, predictions, 2), 1)["f1"]
        auc = metrics.auc(rows.labels, np.broadcast_to(logits, (len(logits), 2)), 1)
        gaps = [np.diff(rate.value[:, -1])[0] for rate in rates]
        return cls(np.array(gaps), np.array([score.accuracy, f1, auc]), score.collapsed)

    @property
    def disparities(self) -> np.ndarray:
        """The paper's four: ΔDP, ΔFPR, ΔEOdds and ΔErr, in size."""
        dp, fpr, tpr, error = np.abs(self.gaps)
        return np.array([dp, fpr, (fpr + tpr) / 2, error])

    def by_name(self) -> dict[str, float]:
        return {
            **dict(zip(_UTILITIES, self.utilities.tolist(), strict=True)),
            **dict(zip(_GAPS, self.gaps.tolist(), strict=True)),
            "eo_mean": float(self.disparities[2]),
        }


class Criterion(NamedTuple):
    """Judges models against the unweighted one."""

    unweighted: Standing
    tau: float
    epsilon: float

    def fairness_score(self, standing: Standing) -> float:
        """S = Σ |gap| / (|unweighted gap| + ε). Lower is fairer."""
        return float(np.sum(standing.disparities / (self.unweighted.disparities + self.epsilon)))

    def slack(self, standing: Standing) -> np.ndarray:
        """How far each utility is above (1 - τ) times the unweighted model's."""
        return standing.utilities - (1 - self.tau) * self.unweighted.utilities

    def objections(self, standing: Standing) -> list[str]:
        """The utilities that fall too far. A collapsed model has no gaps, and must not win so."""
        fallen = itertools.compress(_UTILITIES, self.slack(standing) < -1e-12)
        return ["collapsed"] if standing.collapsed else list(fallen)

    def cost(self, standing: Standing) -> float:
        """The fairness score, or infinity if there is an objection."""
        return np.inf if self.objections(standing) else self.fairness_score(standing)

    def interpolate(self, knots: Sequence[float], standings: Sequence[Standing]) -> float:
        """The best point of a path, if every measurement is linear between its rising knots.

        That is a knot, or a place where a gap changes sign or a utility reaches its bound.
        """
        signed = np.array([[*standing.gaps, *self.slack(standing)] for standing in standings])
        points = list(zip(knots, standings, strict=True))
        for left, column in np.argwhere(signed[:-1] * signed[1:] < 0):
            share = signed[left, column] / (signed[left, column] - signed[left + 1, column])
            (start, a), (end, b) = points[left : left + 2]
            between = Standing(
                a.gaps + share * (b.gaps - a.gaps),
                a.utilities + share * (b.utilities - a.utilities),
            )
            points.append((float(start + share * (end - start)), between))
        return min(points, key=lambda point: self.cost(point[1]))[0]
