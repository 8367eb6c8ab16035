"""Baselines that add up weak learners."""

from fairjax.methods.boosting import grownet  # noqa: F401
