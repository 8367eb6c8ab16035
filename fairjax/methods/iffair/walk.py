"""Steps through the space of weights, each from a linearisation at the last refit.

Arrays have the rows last: the training rows, and then the validation rows.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fairjax.data import Splits
from fairjax.engine import Head, HeadFit, Judge, Score
from fairjax.engine.threshold import decide
from fairjax.methods.iffair.evidence import (
    Attribute,
    Differences,
    Gap,
    Ledger,
    all_labels,
    cross,
    one_hot,
)
from fairjax.methods.iffair.membership import memberships

# A step is worth a refit if it moves a difference by this share of its standard error, and gains
# this share of the unweighted model's target.
_LEAST_MOVE, _LEAST_GAIN = 0.25, 0.03
_AIM = 0.95  # Of the budget, so that a refit which misses its forecast can still be within it.
_PRICE = 0.5  # Even within the budget, a point of accuracy must buy this many points of the gap.
_STRIDE, _REACH = 2, 6  # How far the largest log-weight may grow in one step, and in all.
_SPACING, _HALVINGS = 0.75, 4
_LOG_DAMPINGS = np.arange(1, -5.1, -_SPACING)
_NEAR = 0.25  # The rows near the boundary, for each row outside the commonest class.


class Outlook(NamedTuple):
    """What some logits would give."""

    differences: Differences
    spent: float  # The estimated loss of accuracy.
    score: Score

    def objection(self, budget: float) -> str:
        """A collapsed model has no gap, and must not win by that."""
        return "collapsed" if self.score.collapsed else "budget" if self.spent > budget else ""

    def cost(self, budget: float) -> float:
        if self.objection(budget):
            return np.inf
        return self.differences.size + _PRICE * max(self.spent, 0)


class Point(NamedTuple):
    """A weighting, and how its refitted head does."""

    place: np.ndarray  # The log-weights, as multiples of the walk's directions.
    weights: np.ndarray
    head: HeadFit
    logits: np.ndarray
    outlook: Outlook
    forecast: Outlook  # From the linearisation that led here.


class Walk:
    """Moves the log-weights of all cells of class and inferred group, from `start`."""

    def __init__(self, gap: Gap, data: Splits, head: Head, judge: Judge) -> None:
        self._head, self._judge, self._num_train = head, judge, len(data.train.labels)
        self._classes = one_hot(all_labels(data), data.num_classes)
        self._weighted = data.train.weighted
        logits, cut = self._logits(head.initial), head.initial.score.cut
        present = (groups.without_unused() for groups in data.validation.sensitive.values())
        self._attributes = [
            Attribute(gap, data, self._classes, of, memberships(head, of, self._classes, logits))
            for of in present
            if len(of.names) > 1
        ]
        self._ledger = Ledger(data, decide(logits.T, cut), judge.balances_classes)
        train = np.s_[:, : self._num_train]
        inferred = [attribute.inferred[train] for attribute in self._attributes]
        self._directions = _directions(self._classes[train], inferred)

        margins = np.abs(logits[0] - cut) if len(logits) == 1 else _lead(logits)
        near = _NEAR * (1 - data.class_shares.max())
        self._temperature = max(float(np.quantile(margins, near)), 1e-3)
        origin, ones = np.zeros(len(self._directions)), np.ones(self._num_train, np.float32)
        outlook = self._assess(logits)
        self.start = Point(origin, ones, head.initial, logits, outlook, outlook)

    def step(self, now: Point, budget: float) -> Point | None:
        """The next refit, or None if no step is worth one.

        With the differences r, their slopes J and the place λ, each damping μ gives the λ' that
        minimises |r + J (λ' - λ)|² + μ |λ'|². Logits are far more nearly linear than rates are.
        So the dampings are compared by the decisions of the linearised logits, without a refit.
        """
        means = np.einsum("kr,r->k", self._directions, self._weighted(now.weights))
        means /= self._num_train
        changes = now.weights * (self._directions - means[:, None])
        moves, shifts = self._head.responses(now.head, now.weights, changes)
        slopes, before = self._slopes(now, shifts), now.outlook.differences
        path = damped_solutions(slopes, slopes @ now.place - before.estimated)
        reach = min(np.abs(self._log_weights(now.place)).max() + _STRIDE, _REACH)

        @functools.cache
        def foresee(log_damping: float) -> Outlook:
            step = (path(10**log_damping) - now.place).astype(np.float32)
            return self._assess(now.logits + np.einsum("k,klr->lr", step, shifts))

        @functools.cache
        def cost(log_damping: float) -> float:
            is_trusted = np.abs(self._log_weights(path(10**log_damping))).max() <= reach
            return foresee(log_damping).cost(_AIM * budget) if is_trusted else np.inf

        best = _scan(cost)
        forecast, cost_now = foresee(best), now.outlook.cost(budget)
        is_slight = before.cover(forecast.differences.estimated - before.estimated, _LEAST_MOVE)
        worthwhile = cost_now - _LEAST_GAIN * self.start.outlook.differences.size
        if cost(best) >= worthwhile or (is_slight and cost_now < np.inf):
            return None
        place = path(10**best)
        weights = np.exp(self._log_weights(place))
        weights /= self._weighted(weights).mean()  # Or the penalty would change in strength.
        guess = now.head.coefficients + np.tensordot(place - now.place, moves, 1)
        (fit,) = self._head.refit([weights], [guess])
        logits = self._logits(fit)
        return Point(place, weights, fit, logits, self._assess(logits), forecast)

    def _assess(self, logits: np.ndarray) -> Outlook:
        score = self._judge.score(0, logits[:, self._num_train :].T)
        predictions = decide(logits.T, score.cut)
        decisions = one_hot(predictions, len(self._classes))
        each = [attribute.differences(decisions) for attribute in self._attributes]
        differences = Differences(*np.hstack([np.zeros((3, 0)), *each]))
        return Outlook(differences, self._ledger.spent(predictions), score)

    def _slopes(self, now: Point, shifts: np.ndarray) -> np.ndarray:
        """`[differences, directions]`. Decisions have no slope, so a sharp softmax stands in."""
        if len(logits := now.logits) == 1:
            logits = np.vstack([np.zeros_like(logits), logits - now.head.score.cut])
        # Clipped, because arithmetic on numbers that underflow is slow.
        soft = np.exp(((logits - logits.max(axis=0)) / self._temperature).clip(-20))
        soft /= soft.sum(axis=0)

        def along(shift: np.ndarray) -> np.ndarray:
            if len(shift) == 1:
                if self._judge.fixed_cut is None:  # The cut follows the rows that are near it.
                    shift = shift - np.average(shift[0], weights=soft[0] * soft[1])
                shift = np.vstack([np.zeros_like(shift), shift])
            change = soft * (shift - (soft * shift).sum(axis=0)) / self._temperature
            return np.concatenate([attribute.slopes(change) for attribute in self._attributes])

        return np.stack(list(map(along, shifts)), axis=1)

    def _log_weights(self, place: np.ndarray) -> np.ndarray:
        return np.einsum("k,kr->r", place.astype(np.float32), self._directions)

    def _logits(self, fit: HeadFit) -> np.ndarray:
        (train,) = self._head.logits([fit.coefficients], "train")
        return np.ascontiguousarray(np.vstack([train, fit.logits]).T)


def damped_solutions(matrix: np.ndarray, wanted: np.ndarray) -> Callable[[float], np.ndarray]:
    """From a damping μ to the x that minimises |matrix x - wanted|² + μ |x|²."""
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    return lambda damping: (values / (values**2 + damping) * (wanted @ left)) @ right


def _directions(classes: np.ndarray, inferred: list[np.ndarray]) -> np.ndarray:
    """`[directions, rows]` that span the cells, such that |place|² is the mean square log-weight.

    The groups of each attribute add up to everyone, so some cells say nothing new.
    """
    groups = np.vstack([np.ones(classes.shape[1]), *inferred])
    directions = []
    for members in classes:
        cells = members * groups
        sizes, mixes = np.linalg.eigh(cross(cells, cells) / len(members))
        kept = sizes > 1e-8
        directions.append(np.einsum("ck,cr->kr", mixes[:, kept] / np.sqrt(sizes[kept]), cells))
    return np.vstack(directions, dtype=np.float32)


def _lead(logits: np.ndarray) -> np.ndarray:
    second, first = np.sort(logits, axis=0)[-2:]
    return first - second


def _scan(cost: Callable[[float], float]) -> float:
    """The best log-damping of a grid, refined. Bisection would not do: the cost can dip twice."""

    def refined(best: float) -> float:
        for spacing in _SPACING / 2 ** np.arange(1, _HALVINGS + 1):
            best = min((best, best + spacing, best - spacing), key=cost)
        return best

    # Where a gap gives way late, all the gain lies just short of the first step that is refused.
    costs = np.array(list(map(cost, _LOG_DAMPINGS)))
    edges = np.flatnonzero(np.isfinite(costs[:-1]) & np.isinf(costs[1:]))[:1]
    starts = [_LOG_DAMPINGS[costs.argmin()], *_LOG_DAMPINGS[edges]]
    return min(map(refined, starts), key=cost)
