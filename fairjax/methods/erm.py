"""Empirical risk minimisation."""

from fairjax.data import Splits
from fairjax.engine import Fit, Trainer
from fairjax.methods.registry import register
from fairjax.options import Options


@register("erm", sensitive_use="none")
def erm(options: Options, data: Splits, trainer: Trainer) -> Fit:
    """Plain cross-entropy: the reference that every other method is compared with."""
    return trainer.fit()
