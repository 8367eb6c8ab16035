"""Dynamic reweighting within an accuracy budget. docs/budget.md gives the reason for each part."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from pydantic import Field

from fairjax import weights
from fairjax.data import Splits
from fairjax.engine import Fit, Loss, Objective, Predictor, Reweighting, Step, Trainer, replicate
from fairjax.methods.registry import register_objective
from fairjax.models import DenseNetwork
from fairjax.options import Options

_TRIAL_DISTANCE = 0.12  # The sum of the trial epoch's learning rates, with their momentum.
_MOMENTUM = 0.9
_LEAST_VARIANCE = 0.1  # A rare category has too few rows to be worth a longer step.
_SHORTEST, _LONGEST = 1 / 64, 1024  # In trial epochs.
_BISECTIONS = 3
_LEAST_NARROWING = 0.1  # Of the gaps by input. Spending a budget blindly narrows them a little.
_LEAST_SIDE = 0.05  # The share of rows on the smaller side of an input that counts.
_MOST_ROWS = 20_000  # On which those gaps are measured.


class BudgetOptions(Options):
    budget: float = Field(0.01, ge=0, lt=1, description="The accuracy that it may spend.")


@register_objective(
    "dynamic_budget", BudgetOptions, sensitive_use="none", builds_on=(weights.update,)
)
def dynamic_budget(options: BudgetOptions, data: Splits, trainer: Trainer) -> Fit:
    """Trains ERM, and moves it in one straight line as far as the accuracy budget allows.

    The line is that of a gentle epoch on the square of `dynamic`'s weights, averaged over all of
    ERM's epochs. Its length is chosen by the accuracy on validation rows. If no length is within
    the budget, or on a table if the gaps along its inputs do not narrow, the result is ERM's model.
    """
    return spend(options.budget, fit_plainly(trainer), trainer)


def spend(budget: float, plain: Fit, trainer: Trainer) -> Fit:
    """All that follows `fit_plainly`."""
    data = trainer.data
    by_row = sharpen(
        np.asarray(plain.rule_state.weights), data.train.labels, data.train.sample_weights
    )
    if np.allclose(by_row, 1):
        return _kept(plain, "no training row stood out by its errors. Check train.epochs")
    line = find_line(plain.predictor, by_row, trainer)

    def fit_at(length: float) -> Fit:
        predictor = line(length)
        logits = trainer.score(predictor, data.validation)
        score = trainer.judge.score(len(plain.log) + 1, logits, plain.score.positive_share)
        entry = {"epoch": score.epoch, "length": length, "validation_accuracy": score.accuracy}
        predictor = dataclasses.replace(predictor, cut=score.cut)
        return Fit(predictor, score, [*plain.log, entry], plain.seconds, weights=by_row)

    moved = furthest_within(budget, plain, fit_at)
    if moved is plain:
        return _kept(plain, "no step was within the budget. Raise budget")
    if not (trainer.model.reads_images or _narrows_gaps(plain.predictor, moved.predictor, trainer)):
        return _kept(
            plain,
            "the step hardly narrowed the gaps along the inputs, so a group's gap was as likely "
            "to widen. Try another budget, or a method that reads sensitive labels",
        )
    return moved


def fit_plainly(trainer: Trainer) -> Fit:
    """ERM, whose `rule_state` holds the mean of the weights that its epochs would have had."""
    epochs, start = trainer.options.epochs, weights.init(len(trainer.data.train.labels))
    numbers = {"smoothing": 1.0, "history": epochs}
    rule = Reweighting(_update, start, numbers, refresh="recorded", warmup=epochs)
    return trainer.fit("plain", reweighting=rule)._replace(weights=None)


def _update(*arguments: Any, cut: jax.Array, **numbers: Any) -> Any:
    """Counts errors at even odds: at a rare class's own threshold they do little for a gap."""
    return weights.update(*arguments, **numbers)


def sharpen(by_row: np.ndarray, labels: np.ndarray, own: np.ndarray | None = None) -> np.ndarray:
    """Squares the weights, to favour rows that are always wrong. Each class keeps a mean of 1.

    That mean goes by the user's `own` weights, if there are any.
    """
    squares = by_row.astype(np.float64) ** 2
    totals = np.bincount(labels, squares if own is None else squares * own)
    return squares * np.bincount(labels, own)[labels] / totals[labels]


def find_line(erm: Predictor, by_row: np.ndarray, trainer: Trainer) -> Callable[[float], Predictor]:
    """Trains one trial epoch. Returns the model at any multiple of the change that it made."""
    steps = math.ceil(len(by_row) / trainer.options.batch_size)
    # Plain descent first unlearns what varies most among the rows. Adam would even that out.
    trial = trainer.using(
        optimizer="sgd",
        momentum=_MOMENTUM,
        learning_rate=2 * _TRIAL_DISTANCE * (1 - _MOMENTUM) / steps,
        schedule="linear",
        weight_decay=0.0,
        epochs=1,
    )
    objective = None if trainer.model.is_all_head else Objective(fixed_head_loss)
    fit = trial.fit("trial", weights=by_row, objective=objective, start=erm.params)
    trainer.other_seconds.append(fit.seconds)

    with trainer.timed():
        start, end = jax.device_get((erm.params, fit.predictor.params))
        change = jax.tree.map(np.subtract, end, start)
        if isinstance(erm.module(), DenseNetwork):
            first = change["layers"][0]
            change["layers"][0] = as_if_standardized(first, *trainer.data.input_moments())

    def at(length: float) -> Predictor:
        params = replicate(advance(start, change, length), erm.network.mesh)
        return dataclasses.replace(erm, params=params)

    return at


def fixed_head_loss(step: Step, _: None) -> Loss:
    """The weighted loss. A free head would meet it by shrinking, which changes no decision."""
    head = step.model.head
    logits = step.features @ jax.lax.stop_gradient(head.kernel[...]) + head.bias[...][None, :]
    return Loss(step.mean(step.weights * weights.cross_entropy(logits, step.labels)), step.weights)


def as_if_standardized(change: Any, means: np.ndarray, variances: np.ndarray) -> Any:
    """A first layer's gradient step, had all its inputs had a mean of 0 and a variance of 1.

    Otherwise numbers would take most of the step, and indicators little.
    """
    kernel = change["kernel"] - np.outer(means, change["bias"])
    kernel /= np.maximum(variances, _LEAST_VARIANCE)[:, None]
    return {"kernel": kernel, "bias": change["bias"] - means @ kernel}


def advance(params: Any, change: Any, length: float) -> Any:
    """`params + length * change`, but for running variances, which must stay positive."""

    def one(path: Any, start: np.ndarray, step: np.ndarray) -> np.ndarray:
        if path[-1].key == "var":
            return start * ((start + step + 1e-5) / (start + 1e-5)) ** length
        return start + length * step

    return jax.tree.map_with_path(one, params, change)


def furthest_within(budget: float, plain: Fit, fit_at: Callable[[float], Fit]) -> Fit:
    """Doubles or halves the length until the budget's edge is bracketed, and then bisects."""
    chosen, best = plain, plain.score.accuracy
    within, beyond, length, bisections = 0.0, math.inf, 1.0, 0
    while _SHORTEST <= length <= _LONGEST and bisections <= _BISECTIONS:
        fit = fit_at(length)
        if not fit.score.collapsed and fit.score.accuracy >= best - budget - 1e-12:
            chosen, best, within = fit, max(best, fit.score.accuracy), length
        else:
            beyond = length
        length = min(2 * length, (within + beyond) / 2)
        bisections += within > 0 and beyond < math.inf
    return chosen


def cut_at_medians(inputs: np.ndarray, is_level: np.ndarray) -> np.ndarray:
    """`[rows, columns]` of booleans, without the columns that leave too few rows on one side."""
    inputs = np.nan_to_num(inputs)
    medians = np.median(inputs, axis=0)
    # No row is above a median that is the largest value. A category has its other levels for that.
    is_top = (medians == inputs.max(axis=0)) & ~is_level
    sides = np.where(is_top, inputs < medians, inputs > medians)
    return sides[:, abs(sides.mean(axis=0) - 0.5) < 0.5 - _LEAST_SIDE]


def gap_by_inputs(sides: np.ndarray, labels: np.ndarray, predictions: np.ndarray) -> float:
    """The mean `eo_sum` if each column of `sides` in turn were the sensitive attribute."""
    gaps = np.zeros(sides.shape[1])
    for label in np.unique(labels):
        centred = sides[labels == label] - sides[labels == label].mean(axis=0)
        # The slope on an indicator is the difference between the means of its two sides.
        slopes = (predictions[labels == label] == label) @ centred
        gaps += abs(slopes) / np.maximum((centred**2).sum(axis=0), 1e-9)
    return float(gaps.sum() / max(len(gaps), 1))


def _narrows_gaps(before: Predictor, after: Predictor, trainer: Trainer) -> bool:
    """A group can only be treated differently through the inputs, so they stand in for it."""
    data, rows = trainer.data, trainer.data.validation
    decisions = [one.decide(trainer.score(one, rows)) for one in (before, after)]
    with trainer.timed():
        some = slice(None, None, math.ceil(len(rows.labels) / _MOST_ROWS))
        is_read = data.scaling.scale != 0
        is_level = data.layout.is_level() if data.layout.features else np.zeros_like(is_read)
        inputs = np.asarray(data.features)[rows.positions[some]]
        sides = cut_at_medians(inputs[:, is_read], is_level[is_read])
        old, new = (gap_by_inputs(sides, rows.labels[some], one[some]) for one in decisions)
    return new < (1 - _LEAST_NARROWING) * old


def _kept(plain: Fit, reason: str) -> Fit:
    return plain._replace(notices=(f"This is plain ERM: {reason}.",))
