"""IFFair's searches on scikit-learn's warm-started Newton solver, NumPy and HiGHS.

It tries the same candidates as fairjax, and borrows the target and the cheap validation metrics.
It works in float32 at scikit-learn's default tolerance, which is looser than ours.
"""

import numpy as np
import scipy.linalg
import scipy.optimize
import scipy.special
import sklearn
from sklearn.linear_model import LogisticRegression

from fairjax.engine import Score
from fairjax.influence import Targets
from fairjax.methods.iffair.standing import Criterion, Standing


def influences(model, x, y, other, rows, target):
    x, other = (np.pad(part, [(0, 0), (0, 1)], constant_values=1) for part in (x, other))
    theta = np.append(model.coef_, model.intercept_).astype(np.float32)
    p, q = scipy.special.expit(x @ theta), scipy.special.expit(logits := other @ theta)
    (groups,) = rows.sensitive.values()
    on_loss, on_probability = Targets.of(target, logits, rows.labels, groups.codes)
    gradients = (on_loss * (q - rows.labels) + on_probability * q * (1 - q))[:2].astype("f") @ other
    root = x * np.sqrt(p * (1 - p))[:, None]
    hessian = root.T @ root + np.diag(np.append(np.ones(len(theta) - 1), 0))
    directions = scipy.linalg.solve(hessian, gradients.T, assume_a="pos").astype(np.float32)
    return (p - y) * (x @ directions).T


@sklearn.config_context(assume_finite=True, skip_parameter_validation=True)
def search(options, x, y, other, rows):
    """The fairness score of the best candidate."""
    model = LogisticRegression(solver="newton-cholesky", warm_start=True)

    def refit(removed):
        logits = model.fit(x, y, 1 - removed.astype(np.float32)).decision_function(other)
        accuracy = np.mean((logits > 0) == rows.labels)
        tried.append(Standing.of(logits[:, None], Score(0, 0, 0, accuracy, 0, False), rows))
        return tried[-1]

    def follow(knots, removal):
        path = {k: refit(removed) for k in knots if (removed := removal(k)) is not None}
        best = criterion.interpolate(sorted(path), [path[knot] for knot in sorted(path)])
        if best not in path:
            refit(removal(best))

    def program(lambda_f, lambda_u):
        # HiGHS drops tiny coefficients, so the constraints are scaled. Presolve only costs time.
        sizes = np.abs(scores).mean(axis=1)
        limits = scores.clip(max=0).sum(axis=1) * (1 - lambda_f, 1 - lambda_u) / sizes
        matrix, removed = scores[:, biased] / sizes[:, None], np.zeros(len(y))
        solved = scipy.optimize.linprog(
            np.ones(biased.sum()), matrix, limits, bounds=(0, 1), options={"presolve": False}
        )
        removed[biased] = solved.x if solved.success else 0
        return removed if solved.success else None

    tried = []
    criterion = Criterion(refit(np.zeros(len(y))), options.tau, options.epsilon)
    start = model.coef_, model.intercept_
    scores = influences(model, x, y, other, rows, options.target)
    biased = scores[0] < 0
    if hasattr(options, "weight"):
        follow(options.weight, lambda weight: biased * (1 - weight))
    else:
        first = {u: refit(w) for u in options.lambda_u if (w := program(1, u)) is not None}
        allowed = (u for u in first if not criterion.objections(first[u]))
        lambda_u = max(allowed, key=lambda u: first[u].utilities[0])
        model.coef_, model.intercept_ = start
        follow(options.lambda_f, lambda lambda_f: program(lambda_f, lambda_u))
    return min(map(criterion.cost, tried))
