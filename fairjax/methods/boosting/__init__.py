"""Baselines that add up weak learners."""

from fairjax.methods.boosting import adaboost, grownet  # noqa: F401
