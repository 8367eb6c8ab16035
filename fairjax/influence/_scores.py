"""The influence of each training row on functions of the fitted parameters."""

import functools
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, Self, get_args

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from jax.sharding import AxisType, Mesh
from jax.typing import ArrayLike

from fairjax.influence._batches import Batching, full_precision, sum_over
from fairjax.influence._solvers import MOST_FACTORED, equilibrate, factorize, solve

Loss = Callable[[Any, Any], jax.Array]  # From parameters and a batch to each row's loss.
Solver = Literal["auto", "cholesky", "cg"]

TOLERANCE, MAX_ITERATIONS = 1e-3, 2000
_MOST_SLACK = 1e-4


class SolveError(ArithmeticError):
    """A numerical problem has no answer that can be trusted."""


class Influences(NamedTuple):
    """Lowering the weight of row i by δ changes target t by about `δ * scores[t, i]`."""

    scores: jax.Array  # `[targets, rows]`
    residuals: jax.Array  # The true |b - H x| / |b| of each target's solve.
    iterations: jax.Array
    indefinite: jax.Array
    slack: jax.Array  # About the share of the objective that further fitting would remove.

    def checked(self, remedy: str, tolerance: float = TOLERANCE) -> Self:
        """Raises a `SolveError` unless the scores can be trusted."""
        residual = float(np.max(np.asarray(self.residuals)))
        found = f"residual {residual:.2g} after {int(self.iterations)} iterations"
        if bool(self.indefinite):
            raise SolveError(f"the Hessian is not positive definite ({found}). {remedy}")
        if not np.isfinite(residual) or np.isnan(float(self.slack)):
            raise SolveError(f"the loss or a target has no finite gradient ({found}). Check them")
        if residual > tolerance:
            raise SolveError(
                f"the solve did not reach its tolerance of {tolerance:g} ({found}). {remedy}"
            )
        return self


class Objective(NamedTuple):
    """`Σ weights * loss(params, batch) + ½ Σ l2 * params²`, over rows that are in batches."""

    loss: Loss
    batching: Batching
    batches: Any
    weights: jax.Array
    l2: jax.Array  # One for each parameter.


def influences(
    loss: Loss,
    params: Any,
    data: Any,
    targets: Callable[[Any], Any],
    *,
    weights: ArrayLike | None = None,
    l2: Any = 0.0,
    damping: float = 0.0,
    at_minimum: bool = True,
    solver: Solver = "auto",
    tolerance: float = TOLERANCE,
    max_iterations: int = MAX_ITERATIONS,
    batch_size: int | None = None,
    mesh: Mesh | None = None,
) -> Influences:
    """The influence of every row of `data` on every target: `∇target · H⁻¹ ∇loss(row)`.

    A negative score means that downweighting the row lowers the target. `params` should minimise
    `Σ weights * loss + ½ l2 |params|²`, which is a sum over rows, not a mean.

    Args:
        loss: From `params` and some rows of `data` to a vector with the loss of each.
        params: Any pytree of floating-point arrays.
        data: Any pytree of arrays whose first axis is the training rows.
        targets: From `params` to a number or a vector of numbers. As under `jax.jit`, `loss` and
            `targets` are traced once, so a global that they read must not change between calls.
            Bind other data with `jax.tree_util.Partial`, which also compiles faster.
        weights: The weights that the rows were fitted with; by default all are 1.
        l2: The penalty that they were fitted with: a number, or a pytree like `params`.
        damping: Added to the Hessian's diagonal, for a model that is not convex.
        at_minimum: Refuse `params` that are not at a minimum. The scores for those are only a
            heuristic.
        solver: `cholesky` forms the Hessian, and `cg` only multiplies by it. `auto` takes the
            first for up to 1,024 parameters.
        tolerance: The largest relative residual that is accepted.
        max_iterations: Of conjugate gradient.
        batch_size: The rows that a device works on at once. Lower it if memory runs out.
        mesh: The devices that share the rows; by default all.

    Raises:
        SolveError: If the Hessian is indefinite, or a solve does not converge.
    """
    if solver not in get_args(Solver):
        raise ValueError(f"solver must be one of {get_args(Solver)}, not {solver!r}.")
    if max_iterations < 1 or (batch_size is not None and batch_size < 1):
        raise ValueError("max_iterations and batch_size must be at least 1.")
    data, weights = jax.tree.map(_as_array, data), _as_array(weights)
    if weights is not None and (weights.ndim != 1 or not (weights >= 0).all()):
        raise ValueError("weights must be a vector of numbers that are not negative.")
    lengths = {leaf.shape[:1] for leaf in jax.tree.leaves((data, weights))}
    if len(lengths) != 1 or lengths <= {(), (0,)}:
        raise ValueError(
            f"data and weights must be arrays with one number of rows: {sorted(lengths)}."
        )
    ((num_rows,),) = lengths
    devices = np.array(jax.devices()) if mesh is None else mesh.devices.ravel()
    width = sum(leaf.size for leaf in jax.tree.leaves(data)) // num_rows
    if _factors(solver, size := sum(map(np.size, jax.tree.leaves(params)))):
        width = max(width, size)  # `jax.hessian` carries a tangent for every parameter.
    batching = Batching.of(num_rows, width, Mesh(devices, "rows", (AxisType.Auto,)), batch_size)
    found = _influences(
        loss,
        batching,
        solver,
        jax.device_put(params, jax.NamedSharding(batching.mesh, jax.P())),
        jax.tree.map(batching.deal, data),
        batching.deal_weights(np.ones(num_rows) if weights is None else weights),
        targets if isinstance(targets, jax.tree_util.Partial) else jax.tree_util.Partial(targets),
        l2,
        damping=damping,
        tolerance=tolerance,
        max_iterations=max_iterations,
    )
    remedy = "Fit to a minimum, raise l2 or damping, or allow more iterations."
    found.checked(remedy, tolerance)
    if at_minimum and (slack := float(found.slack)) > _MOST_SLACK:
        raise SolveError(
            f"params is not a minimum: the objective could fall by a share of about {slack:.1g}. "
            "Fit further, check that l2 is the penalty on the sum of the losses and not on their "
            "mean, or pass at_minimum=False."
        )
    return found


def _factors(solver: Solver, num_params: int) -> bool:
    return solver == "cholesky" or (solver == "auto" and num_params <= MOST_FACTORED)


def _as_array(values: Any) -> Any:
    return values if values is None or isinstance(values, jax.Array) else np.asarray(values)


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def _influences(
    loss: Loss,
    batching: Batching,
    solver: Solver,
    params: Any,
    batches: Any,
    weights: jax.Array,
    targets: Callable[[Any], Any],
    l2: Any,
    **numbers: Any,
) -> Influences:
    """Flattens the parameters, so that all that follows works on one vector."""
    flat, unravel = ravel_pytree(params)
    penalties = jax.tree.map(jnp.full_like, params, jax.tree.broadcast(l2, params))
    objective = Objective(
        lambda flat, batch: loss(unravel(flat), batch),
        batching,
        batches,
        weights.astype(flat.dtype),
        ravel_pytree(penalties)[0],
    )
    with full_precision(batching.mesh):
        return score_rows(
            objective, flat, lambda flat: ravel_pytree(targets(unravel(flat)))[0], solver, **numbers
        )


def score_rows(
    objective: Objective,
    params: jax.Array,
    targets: Callable[[jax.Array], jax.Array],
    solver: Solver,
    *,
    damping: ArrayLike = 0.0,
    tolerance: ArrayLike = TOLERANCE,
    max_iterations: ArrayLike = MAX_ITERATIONS,
    batch_hessian: Callable[[jax.Array, Any], jax.Array] | None = None,
) -> Influences:
    """`influences` for a vector of parameters, to be traced in `full_precision`.

    Its result is yet to be `checked`.
    `batch_hessian(params, (batch, weights))` is a closed form to use in place of `jax.hessian`.
    """
    rows, ridge = (objective.batches, objective.weights), objective.l2 + damping

    def total(params: jax.Array, weighted: tuple[Any, jax.Array]) -> jax.Array:
        batch, weights = weighted
        if (losses := objective.loss(params, batch)).shape != weights.shape:
            raise ValueError(f"loss must give one number a row, not the shape {losses.shape}.")
        return jnp.sum(weights * losses)

    def along(function: Callable[[jax.Array], jax.Array], vectors: jax.Array) -> jax.Array:
        return jax.vmap(lambda vector: jax.jvp(function, (params,), (vector,))[1])(vectors)

    @jax.jit  # Traced once, however many loops call it.
    def multiply(vectors: jax.Array) -> jax.Array:
        def product(weighted: Any) -> jax.Array:
            return along(lambda params: jax.grad(total)(params, weighted), vectors)

        return sum_over(product, rows, ridge[None, :] * vectors)

    gradients = jax.jacrev(targets)(params)
    if _factors(solver, params.size):
        hessian = functools.partial(batch_hessian or jax.hessian(total), params)
        inverse, failed = factorize(sum_over(hessian, rows, jnp.diag(ridge)))
    else:
        inverse, failed = equilibrate(multiply, gradients), jnp.array(False)
    solution = solve(multiply, inverse, gradients, tolerance, max_iterations)

    # A row's score is the slope of its loss along the solution: no gradient of a row is formed.
    def scores_of(batch: Any) -> jax.Array:
        return along(lambda params: objective.loss(params, batch), solution.x).T

    scores = objective.batching.collect(jax.lax.map(scores_of, objective.batches)).T
    pull = objective.l2 * params
    slope = functools.partial(jax.value_and_grad(total), params)
    value, gradient = sum_over(slope, rows, (pull @ params / 2, pull))
    fall = gradient @ inverse.apply(gradient[None, :])[0] / 2
    return Influences(
        scores,
        solution.residuals,
        solution.iterations,
        # Rounding can make a flat direction look negative. If the solve converged, it did no harm.
        failed | (solution.indefinite & (solution.residuals > tolerance).any()),
        jnp.where(fall == 0, 0, fall / jnp.abs(value)),
    )
