"""Inverse probability weighting."""

from fairjax.data import Splits
from fairjax.engine import Fit, Trainer, balancing_weights
from fairjax.methods.registry import register
from fairjax.options import Options


@register("ipw_s", sensitive_use="train")
def ipw_s(options: Options, data: Splits, trainer: Trainer) -> Fit:
    """Gives every group the same total weight: a row of group a weighs 1 / P(a).

    As in Lahoti et al., "Fairness without Demographics through Adversarially Reweighted Learning",
    NeurIPS 2020. Ours: the weights have a mean of 1, and a row without a group weighs 1.
    """
    groups = data.train.groups.codes
    return trainer.fit(weights=balancing_weights(groups, data.train.sample_weights))


@register("ipw_sy", sensitive_use="train", selection="class_balanced_accuracy")
def ipw_sy(options: Options, data: Splits, trainer: Trainer) -> Fit:
    """Gives every cell of group and class the same total weight: a row weighs 1 / P(a, y).

    So it balances the classes too, unlike Kamiran and Calders's reweighing. Its source, and what
    is ours, are those of `ipw_s`.
    """
    cells = data.train.cells(data.num_classes)
    return trainer.fit(weights=balancing_weights(cells, data.train.sample_weights))
