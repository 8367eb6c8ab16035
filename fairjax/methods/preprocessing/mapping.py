"""FairMap's linear program."""

from collections.abc import Sequence

import numpy as np

from fairjax.influence import InfeasibleError, SolveError

_TIE_BREAK = 1e-4  # Of the many maps that keep the distribution, the one that moves rows least.


def solve_map(
    joint: np.ndarray, costs: np.ndarray, limits: Sequence[float], epsilon: float
) -> np.ndarray:
    """T, `[groups, points, points]`, where a point is twice a cell plus a label.

    Args:
        joint: The share of the rows that is in each group and at each point.
        costs: Of moving between two points, in whole numbers. Beyond `len(limits)` it is forbidden.
        limits: How likely a point's rows may be to move at a cost of 1 or more, 2 or more, ….
        epsilon: The largest gap between two groups' rates of positive labels.
    """
    from scipy import optimize, sparse

    size = joint.shape[1]
    group, source, target = np.nonzero((joint > 0)[:, :, None] & (costs <= len(limits)))
    mass, cost, marginal = joint[group, source], costs[source, target], joint.sum(axis=0)

    def summed(by: np.ndarray, values: np.ndarray) -> sparse.csr_array:
        """The matrix that adds up `values` times T, for each distinct value of `by`."""
        return sparse.csr_array((values, (np.unique(by, return_inverse=True)[1], range(len(by)))))

    totals = summed(group * size + source, np.ones(len(mass)))
    rates = summed(group, mass * (target % 2) / joint.sum(axis=1)[group])
    arrivals, each = summed(target, mass), np.ones((rates.shape[0], 1))
    # The unknowns: T, what each point loses, the lowest of the groups' rates, and their gap.
    # The losses add up to the total variation, since as much is gained elsewhere.
    blocks = [
        ([totals, None, None, None], 1, 1),
        (
            [arrivals, sparse.eye_array(arrivals.shape[0]), None, None],
            marginal[np.unique(target)],
            np.inf,
        ),
        ([rates, None, -each, None], 0, np.inf),
        ([rates, None, -each, -each], -np.inf, 0),
        *(
            ([summed(source, mass / marginal[source] * (cost > level)), None, None, None], 0, limit)
            for level, limit in enumerate(limits)
        ),
    ]
    rows, *ends = zip(*blocks, strict=True)
    lows, highs = (
        np.concatenate(
            [np.broadcast_to(end, row[0].shape[0]) for end, row in zip(side, rows, strict=True)]
        )
        for side in ends
    )
    constraints = optimize.LinearConstraint(sparse.block_array(rows), lows, highs)
    objective = np.concatenate([_TIE_BREAK * mass * cost, np.ones(arrivals.shape[0]), [0, 0]])
    is_gap = np.arange(len(objective)) == len(objective) - 1
    # Scaled, as the solver takes a coefficient under 1e-7 for 0.
    found = optimize.milp(
        objective / _TIE_BREAK, constraints=constraints, bounds=(0, np.where(is_gap, epsilon, 1))
    )
    if found.status == 2:
        least = optimize.milp(is_gap, constraints=constraints, bounds=(0, 1)).fun
        raise InfeasibleError(
            f"no map within the limits narrows the gap below {least:.3f}. Raise epsilon or limits"
        )
    if not found.success:
        raise SolveError(f"the linear program failed ({found.message}). Lower inputs or steps")

    moves = np.eye(size) * (joint == 0)[:, :, None]  # A point without rows maps to itself.
    moves[group, source, target] = found.x[: len(mass)].clip(min=0)
    return moves / moves.sum(axis=2, keepdims=True)
