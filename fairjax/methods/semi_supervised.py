"""Section 4.8 of the dynamic reweighting paper."""

from typing import Any

import jax
import numpy as np
from pydantic import Field

from fairjax import weights
from fairjax.data import Splits
from fairjax.engine import Fit, Trainer
from fairjax.methods.dynamic import DynamicOptions, Remembering, fit_with, register_dynamic
from fairjax.methods.robust import group_dro

_LABELLED_STREAM = 4


class SemiSupervisedOptions(DynamicOptions, group_dro.GroupDroOptions):
    # The share of the known groups to keep. None: all if the column has blanks, or else a tenth.
    labelled: float | None = Field(None, ge=0, le=1)


@register_dynamic(
    "semi_supervised",
    SemiSupervisedOptions,
    sensitive_use="train",
    builds_on=(weights.update, DynamicOptions, group_dro.objective),
)
def semi_supervised(options: SemiSupervisedOptions, data: Splits, trainer: Trainer) -> Fit:
    """Group DRO on the training rows whose group is known, and `dynamic` on the others.

    From Applied Sciences 16(4):1684. Reconstructed: the two losses count by their shares of the
    batch, and Group DRO acts from the first step.
    """
    cells = data.train.cells(data.num_classes)
    known = np.flatnonzero(cells >= 0)
    share = options.labelled
    if share is None:
        share = 1 if len(known) < len(cells) else 0.1
    shuffled = np.random.default_rng([trainer.seed, _LABELLED_STREAM]).permutation(known)
    cells[shuffled[round(share * len(known)) :]] = -1
    state = Remembering(*weights.init(len(cells)), memory=cells < 0)
    return fit_with(options, trainer, _update, state, group_dro.objective(options, cells))


def _update(state: Any, *scores: jax.Array, **recipe: Any) -> tuple[Any, weights.Groups]:
    return weights.update(state, *scores, mask=state.memory, **recipe)
