"""The methods that a config can name. Importing a method's module registers it."""

from fairjax.methods import (  # noqa: F401
    ablations,
    boosting,
    class_balanced,
    dfr,
    dynamic,
    dynamic_budget,
    erm,
    iffair,
    naive_bayes,
    preprocessing,
    robust,
    semi_supervised,
    two_models,
)
from fairjax.methods.registry import METHODS, Method, register

__all__ = ["METHODS", "Method", "register"]
