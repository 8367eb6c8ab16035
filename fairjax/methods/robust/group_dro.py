"""Group DRO."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from pydantic import NonNegativeFloat

from fairjax.data import Splits
from fairjax.engine import Fit, Loss, Objective, Step, Trainer
from fairjax.methods.registry import register_objective
from fairjax.options import Options


class GroupDroOptions(Options):
    eta: NonNegativeFloat = 0.01
    adjustment: NonNegativeFloat = 0.0


class Adversary(NamedTuple):
    log_shares: jax.typing.ArrayLike  # log q
    losses: jax.typing.ArrayLike  # Each cell's mean in the last batch that held it.


@register_objective(
    "group_dro", GroupDroOptions, sensitive_use="train", selection="last", sampling="cells"
)
def group_dro(options: GroupDroOptions, data: Splits, trainer: Trainer) -> Fit:
    """Descends Σ q_g L_g over the cells of class and group, while q moves to the worst of them.

    Before each step, q_g is multiplied by exp(eta (L_g + adjustment / sqrt(n_g))) and normalised.
    Sagawa et al., "Distributionally Robust Neural Networks for Group Shifts", ICLR 2020. Ours: a
    cell that a batch lacks keeps its last loss instead of 0, and rows without a group train as
    usual.
    """
    return trainer.fit(objective=objective(options, data.train.cells(data.num_classes)))


def objective(options: GroupDroOptions, cells: np.ndarray) -> Objective:
    """Rows in cell -1 keep their weights. The two parts count by their shares of the batch."""
    sizes = np.bincount(cells + 1, minlength=2)[1:]
    bonus = np.where(sizes > 0, options.adjustment / np.sqrt(np.maximum(sizes, 1)), 0)
    # An empty cell gets no share, unless all are empty.
    start = Adversary(np.where(sizes > 0, 0, -1e30), np.zeros(len(sizes)))
    return Objective(group_dro_loss, {"cells": cells, "bonus": bonus, "eta": options.eta}, start)


def group_dro_loss(
    step: Step, state: Adversary, cells: jax.Array, bonus: jax.Array, eta: jax.Array
) -> Loss:
    cells = jnp.where(step.mask, step.read(cells), -1)
    # On a batch, products are quicker than the reductions of `weights.group_totals`.
    members = jax.nn.one_hot(cells, len(bonus), axis=0)
    counted = jnp.stack([jnp.ones_like(step.losses), jax.lax.stop_gradient(step.losses)], axis=1)
    sizes, sums = (members @ counted).T
    losses = jnp.where(sizes > 0, sums / jnp.maximum(sizes, 1), state.losses)
    log_shares = jax.nn.log_softmax(state.log_shares + eta * (losses + bonus))
    by_cell = sizes.sum() * jnp.exp(log_shares) / jnp.maximum(sizes, 1)
    by_row = jnp.where(cells < 0, step.weights, by_cell[cells])
    return step.weighted(by_row, Adversary(log_shares, losses))
