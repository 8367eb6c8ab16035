"""Class balancing by weights."""

from fairjax.data import Splits
from fairjax.engine import Fit, Trainer, balancing_weights
from fairjax.methods.registry import register
from fairjax.options import Options


@register("class_balanced", sensitive_use="none", selection="class_balanced_accuracy")
def class_balanced(options: Options, data: Splits, trainer: Trainer) -> Fit:
    """Gives each of the C classes the same total weight: a row of class c weighs N / (C n_c)."""
    return trainer.fit(weights=balancing_weights(data.train.labels, data.train.sample_weights))
