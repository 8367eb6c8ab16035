"""Influence functions for any differentiable loss. Needs nothing but JAX and NumPy.

The mean of 1, 2 and 6 is 3. Taking a little weight off the 6 lowers it, one for one:

>>> import numpy as np
>>> from fairjax import influence
>>> def loss(mean, rows):
...     return (mean - rows) ** 2
>>> found = influence.influences(loss, 3.0, np.array([1.0, 2.0, 6.0]), lambda mean: mean)
>>> [round(float(score), 2) for score in found.scores[0]]
[0.67, 0.33, -1.0]
"""

from fairjax.influence._batches import Batching, full_precision, on_cpu, place, sum_over
from fairjax.influence._program import InfeasibleError, solve_program
from fairjax.influence._scores import (
    Influences,
    Objective,
    SolveError,
    Solver,
    influences,
    score_rows,
)
from fairjax.influence._solvers import MOST_FACTORED, conjugate_gradient, factorize
from fairjax.influence._targets import Gap, Targets

__all__ = [
    "MOST_FACTORED",
    "Batching",
    "Gap",
    "InfeasibleError",
    "Influences",
    "Objective",
    "SolveError",
    "Solver",
    "Targets",
    "conjugate_gradient",
    "factorize",
    "full_precision",
    "influences",
    "on_cpu",
    "place",
    "score_rows",
    "solve_program",
    "sum_over",
]
