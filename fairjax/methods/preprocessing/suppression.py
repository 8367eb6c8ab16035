"""Suppression."""

from fairjax.data import Splits
from fairjax.engine import Fit, Trainer
from fairjax.methods.registry import register
from fairjax.options import Options


@register("suppression", sensitive_use="none", hides_sensitive_inputs=True)
def suppression(options: Options, data: Splits, trainer: Trainer) -> Fit:
    """ERM that ignores the sensitive columns, even where `data.sensitive_as_input` is true.

    It ignores them at prediction too. Other inputs that give the group away stay. As IFFair (Yang
    et al., arXiv 2512.07249) describes it.
    """
    return trainer.fit()
