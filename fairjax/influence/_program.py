"""Linear programs with a variable for each row, and only a few constraints."""

import numpy as np
from numpy.typing import ArrayLike

from fairjax.influence._scores import SolveError

_TOLERANCE = 1e-11  # For constraints whose coefficients add up to 1 in size.
_MOST_PIVOTS = 1000  # Ten is a lot.


class InfeasibleError(SolveError):
    """No weights satisfy the constraints."""


def solve_program(costs: ArrayLike, constraints: ArrayLike, limits: ArrayLike) -> np.ndarray:
    """Minimises `costs @ x` subject to `constraints @ x <= limits` and `0 <= x <= 1`.

    The dual has one multiplier for each constraint. They give each row a reduced cost, and the row
    is at 1 where that is negative and at 0 where it is positive. This is the dual simplex method
    with long steps: each pivot moves the multipliers along a line as far as the dual still rises,
    passing many rows at once. In the answer, at most one row for each constraint is fractional.

    Raises:
        InfeasibleError: If there is no such `x`.
    """
    costs, constraints = np.asarray(costs, np.float64), np.asarray(constraints, np.float64)
    if not all(np.isfinite(part).all() for part in (costs, constraints, np.asarray(limits))):
        raise SolveError("the linear program has coefficients that are not finite")
    num_constraints, num_rows = constraints.shape
    sizes = np.abs(constraints).sum(axis=1)
    sizes[sizes == 0] = 1
    # Each constraint gets a slack variable, which has no upper bound.
    matrix = np.hstack([constraints / sizes[:, None], np.eye(num_constraints)])
    limits = np.asarray(limits, np.float64) / sizes
    upper = np.concatenate([np.ones(num_rows), np.full(num_constraints, np.inf)])
    reduced = np.concatenate([costs, np.zeros(num_constraints)])
    x, basis = (reduced < 0).astype(np.float64), np.arange(num_rows, len(upper))

    for _ in range(_MOST_PIVOTS):
        inverse = np.linalg.inv(matrix[:, basis])
        x[basis] = 0
        x[basis] = values = inverse @ (limits - matrix @ x)
        units = np.abs(inverse).sum(axis=1)
        excess = np.maximum(-values, values - upper[basis]) / units
        if excess[worst := excess.argmax()] <= _TOLERANCE:
            answer = x[:num_rows].clip(0, 1)
            # Between nearly parallel constraints, a small excess may be a large step for a row.
            if np.allclose(answer, x[:num_rows], rtol=0, atol=1e-7):
                return answer

        # How much of the excess each variable would remove by moving to its other bound.
        too_high = values[worst] > 0
        slopes = (1 if too_high else -1) * inverse[worst] / units[worst] @ matrix
        relief = slopes * (1 - 2 * x)
        relief[basis] = 0
        helpful = np.flatnonzero(relief > _TOLERANCE / len(x))
        helpful = helpful[np.argsort(np.abs(reduced[helpful] / slopes[helpful]))]
        removed = np.cumsum(relief[helpful] * upper[helpful])
        if (count := removed.searchsorted(excess[worst] - _TOLERANCE / 2)) == len(helpful):
            short = excess[worst] - (removed[-1] if count else 0)
            raise InfeasibleError(f"the linear program is infeasible (residual {short:.2g})")
        flipped, entering = helpful[:count], helpful[count]
        reduced -= reduced[entering] / slopes[entering] * slopes
        x[flipped] = 1 - x[flipped]
        x[basis[worst]], basis[worst] = too_high, entering
    raise SolveError(f"the linear program did not converge (residual {excess.max():.2g})")
