"""Baselines that change the training rows, or their weights, and leave the learner as it is."""

from fairjax.methods.preprocessing import fairmap, ipw, label_bias, suppression  # noqa: F401
