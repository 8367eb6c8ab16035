"""Just Train Twice."""

import numpy as np
from pydantic import NonNegativeFloat, PositiveInt

from fairjax.data import Splits
from fairjax.engine import Fit, Trainer
from fairjax.methods.registry import register
from fairjax.options import Options


class JttOptions(Options):
    first_epochs: PositiveInt = 1
    upweight: NonNegativeFloat | None = None  # None: errors weigh sqrt(correct rows / errors).


@register("jtt", JttOptions, sensitive_use="none")
def jtt(options: JttOptions, data: Splits, trainer: Trainer) -> Fit:
    """Trains briefly, and then afresh with `upweight` extra copies of the rows that were wrong.

    Liu et al., "Just Train Twice", ICML 2021. Ours: the copies are weights with a mean of 1, unless
    `train.sampling` is `weights`; and the default, as the authors' 20 to 100 make a model worse
    than chance where a third of the rows are errors.
    """
    first = trainer.using(epochs=options.first_epochs, selection="last").first_stage()
    wrong = first.decide(trainer.score(first, data.train)) != data.train.labels
    if not wrong.any():
        notice = "The first model made no error, so this is plain ERM. Lower first_epochs."
        return trainer.fit()._replace(notices=(notice,))
    upweight = options.upweight
    if upweight is None:
        upweight = max(np.sqrt((~wrong).sum() / wrong.sum()) - 1, 0)
    weights = 1 + upweight * wrong
    return trainer.fit(weights=weights / weights.mean())
