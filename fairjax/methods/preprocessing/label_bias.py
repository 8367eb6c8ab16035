"""Label bias correction."""

from typing import Literal

import numpy as np
from pydantic import NonNegativeFloat, PositiveInt

from fairjax.data import Rows, Splits
from fairjax.engine import Fit, Trainer
from fairjax.engine.threshold import decide
from fairjax.methods.registry import register
from fairjax.options import Options

Constraint = Literal["dp", "eop", "eo"]

# The classes whose rows drive the multipliers of the negative rows, and those of the positive rows.
_DRIVERS = {"dp": ([0, 1], [0, 1]), "eop": ([1], [1]), "eo": ([0], [1])}


class LabelBiasOptions(Options):
    constraint: Constraint = "dp"  # Demographic parity, equal opportunity or equalized odds.
    step: NonNegativeFloat = 1.0
    rounds: PositiveInt = 100


@register(
    "label_bias",
    LabelBiasOptions,
    sensitive_use="train",
    selection="latest_within_budget",
    two_classes=True,
    refit_head=True,
)
def label_bias(options: LabelBiasOptions, data: Splits, trainer: Trainer) -> Fit:
    """Moves weight to the positive rows of each group that is predicted positive too seldom.

    With a multiplier μ for its group, a positive row weighs 2 sigmoid(2μ) and a negative one
    2 sigmoid(-2μ). After each fit, μ grows by `step` times the overall rate of positive predictions
    minus the group's. Jiang and Nachum, "Identifying and Correcting Label Bias in Machine
    Learning", AISTATS 2020. Ours: the outer 2, which makes the first fit ERM with its own penalty;
    only a network's head is refitted; a row without a group weighs 1; and `train.selection` chooses
    the round. The authors keep the last, but μ runs away if the model cannot tell the groups apart.
    """
    head, rows = trainer.fit_head(), data.train
    fit, cells = head.initial, rows.cells(2)
    multipliers = np.zeros((len(rows.groups.names), 2))
    tried = {trainer.judge.score(0, fit.logits): (fit, multipliers)}
    for number in range(1, options.rounds):
        (logits,) = head.logits([fit.coefficients], "train")
        below = shortfalls(decide(logits, fit.score.cut), rows, options.constraint)
        multipliers = multipliers + options.step * below
        (fit,) = head.refit([_weights(multipliers, cells)], [fit.coefficients])
        if fit.error:  # Whole cells have lost their weight, and later rounds would go further.
            break
        tried[trainer.judge.score(number, fit.logits)] = (fit, multipliers)
        tried = {score: tried[score] for score in trainer.judge.shortlist(sorted(tried))}
        trainer.on_epoch()
    chosen, multipliers = next(iter(tried.values()))
    notices = (f"The rounds stopped early: {fit.error}.",) if fit.error else ()
    return head.finish(chosen)._replace(weights=_weights(multipliers, cells), notices=notices)


def _weights(multipliers: np.ndarray, cells: np.ndarray) -> np.ndarray:
    by_cell = 1 + np.tanh(multipliers * [-1, 1])  # 2 sigmoid(2μ), which cannot overflow.
    return np.append(by_cell, 1)[cells]


def shortfalls(predictions: np.ndarray, rows: Rows, constraint: Constraint) -> np.ndarray:
    """`[groups, classes]`: how far each group's rate is below the overall one; 0 without rows."""
    size, found = len(rows.groups.names), []
    for classes in _DRIVERS[constraint]:
        among = np.isin(rows.labels, classes) & ~rows.groups.missing()
        groups, predicted = rows.groups.codes[among], predictions[among]
        below = predicted.sum() / max(len(predicted), 1) - predicted
        counts = np.bincount(groups, minlength=size)
        found.append(np.bincount(groups, below, size) / np.maximum(counts, 1))
    return np.stack(found, axis=1)
