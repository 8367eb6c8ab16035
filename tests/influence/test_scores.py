import doctest

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.optimize
from jax.flatten_util import ravel_pytree

from fairjax import influence
from fairjax.influence import _batches, _scores
from tests import oracles
from tests.helpers import mesh_of, python

SOLVERS = ["cholesky", "cg"]


def table(rows, seed=0):
    """Numbers of unlike scales, a full one-hot, a duplicate, a constant and a column of zeros."""
    rng = np.random.default_rng(seed)
    numbers, levels = rng.normal(size=(rows, 4)), np.eye(3)[rng.integers(3, size=rows)]
    y = 1 * (numbers @ [1, -1, 0.5, 0] + levels[:, 0] + rng.logistic(size=rows) > 0)
    x = np.c_[numbers * [1, 30, 0.05, 1], levels, numbers[:, 0], np.ones(rows), np.zeros(rows)]
    return x, y


X, Y = table(403)
OTHER_X, OTHER_Y = table(200, seed=1)
L2 = 0.5
THETA = oracles.logistic_fit(X, Y, L2)


def loss(theta, batch):
    x, y = batch
    return jax.nn.softplus(jnp.where(y == 1, -1, 1) * (x @ theta))


def targets(theta):
    # A copy, as JAX would reuse the float32 version of a constant that it has seen before.
    return jnp.stack([loss(theta, (OTHER_X.copy(), OTHER_Y)).sum(), theta[1]])


def targets_in_float64(theta):
    return np.array([np.logaddexp(0, (1 - 2 * OTHER_Y) * (OTHER_X @ theta)).sum(), theta[1]])


def expected_scores(x=X, y=Y, theta=THETA, l2=L2, weights=1):
    gradients = [OTHER_X.T @ (scipy.special.expit(OTHER_X @ theta) - OTHER_Y), np.eye(10)[1]]
    return np.array([oracles.logistic_influences(x, y, theta, l2, g, weights) for g in gradients])


def assert_close(found, expected, within):
    errors = np.abs(np.asarray(found) - expected).max(axis=1) / np.abs(expected).max(axis=1)
    assert errors.max() < within


@pytest.mark.parametrize("devices", [1, 4])
@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(("double", "tolerance", "within"), [(0, 1e-3, 1e-4), (1, 1e-9, 1e-9)])
def test_solvers_agree_with_numpy(double, tolerance, within, solver, devices):
    weights = np.random.default_rng(2).uniform(0, 2, len(Y))
    theta = oracles.logistic_fit(X, Y, L2, weights)
    options = {"solver": solver, "tolerance": tolerance, "batch_size": 50, "mesh": mesh_of(devices)}
    with jax.enable_x64(bool(double)):
        found = influence.influences(
            loss, theta, (X, Y), targets, weights=weights, l2=L2, **options
        )
    assert found.scores.dtype == (np.float64 if double else np.float32)
    assert_close(found.scores, expected_scores(theta=theta, weights=weights), within)
    assert float(found.slack) < 1e-9


def test_scores_track_leave_one_out_refits_and_finite_differences():
    scores = np.asarray(influence.influences(loss, THETA, (X, Y), targets, l2=L2).scores)

    def change(row, removed):
        theta = oracles.logistic_fit(X, Y, L2, 1 - removed * (np.arange(len(Y)) == row))
        return targets_in_float64(theta) - targets_in_float64(THETA)

    left_out = np.array([change(row, 1) for row in range(len(Y))]).T
    for predicted, achieved in zip(scores, left_out, strict=True):
        assert np.corrcoef(predicted, achieved)[0, 1] > 0.99
    slopes = np.array([(change(row, 1e-4) - change(row, -1e-4)) / 2e-4 for row in range(40)]).T
    assert_close(scores[:, :40], slopes, 1e-4)


@pytest.mark.parametrize("solver", SOLVERS)
def test_any_loss_and_pytree(solver):
    """A network with a squared error, against refits by SciPy."""
    rng = np.random.default_rng(0)
    data = {"x": rng.normal(size=(60, 3)), "y": rng.normal(size=60)}
    data["y"] += 3 * np.tanh(data["x"][:, 0])
    l2 = {"hidden": 2.0, "out": 1.0}

    def squared_error(params, batch):
        return (jnp.tanh(batch["x"] @ params["hidden"]) @ params["out"][0] - batch["y"]) ** 2

    def target(params):
        return squared_error(params, {"x": np.ones((1, 3)), "y": 0})[0]

    with jax.enable_x64():
        start, unravel = ravel_pytree({"hidden": rng.normal(size=(3, 2)), "out": [np.ones(2)]})

        @jax.jit
        @jax.grad
        def gradient(flat, weights):
            params = unravel(flat)
            penalty = 2 * jnp.sum(params["hidden"] ** 2) + jnp.sum(params["out"][0] ** 2)
            return weights @ squared_error(params, data) + penalty / 2

        for _ in range(2000):
            start -= 0.002 * gradient(start, np.ones(60))

        def refit(removed):
            return unravel(scipy.optimize.root(gradient, start, (1 - removed,), tol=1e-13).x)

        found = influence.influences(
            squared_error, refit(np.zeros(60)), data, target, l2=l2, solver=solver
        )
        slopes = [(target(refit(e)) - target(refit(-e))) / 2e-4 for e in 1e-4 * np.eye(60)[:10]]
    assert_close(found.scores[:, :10], np.array([slopes]), 1e-3)


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_singular_hessian_is_solved_where_that_has_a_meaning(solver):
    """Without a penalty the redundant columns are free, but no prediction depends on them."""
    theta = oracles.logistic_fit(X, Y, 1e-7)
    found = influence.influences(loss, theta, (X, Y), targets, solver=solver)
    assert_close(found.scores, expected_scores(theta=theta, l2=1e-7), 1e-3)
    with pytest.raises(influence.SolveError, match=r"residual .* raise l2 or damping"):
        influence.influences(loss, theta, (X, Y), lambda theta: theta[0], solver=solver)


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_column_of_prices_needs_no_standardising(solver):
    x = X + np.eye(10)[3] * (4e5 + 1e5 * X[:, [3]])
    theta = oracles.logistic_fit(x, Y, L2)
    found = influence.influences(loss, theta, (x, Y), lambda theta: theta[1], l2=L2, solver=solver)
    assert_close(found.scores, expected_scores(x, Y, theta)[1:], 1e-3)


@pytest.mark.parametrize("solver", SOLVERS)
def test_duplicate_rows_and_separable_data(solver):
    x = np.tile(X[:50], (4, 1))
    y = 1 * (x[:, 0] > 0)
    theta = oracles.logistic_fit(x, y, L2)
    found = influence.influences(loss, theta, (x, y), targets, l2=L2, solver=solver)
    assert_close(found.scores, expected_scores(x, y, theta), 1e-3)


@pytest.mark.parametrize("solver", SOLVERS)
def test_an_indefinite_hessian_is_refused_until_it_is_damped(solver):
    def saddle(p, x):
        return x * (p[0] ** 2 - p[1] ** 2) / 2 + p.sum()

    arguments = (saddle, np.zeros(2), np.ones(3), lambda p: p[0] + 2 * p[1])
    with pytest.raises(influence.SolveError, match="not positive definite"):
        influence.influences(*arguments, solver=solver)
    found = influence.influences(*arguments, damping=5.0, at_minimum=False, solver=solver)
    np.testing.assert_allclose(found.scores, np.full((1, 3), 1 / 8 + 2 / 2), rtol=1e-5)


def test_the_residual_is_the_true_one():
    """With one row for each coordinate, the scores of a linear term are the solution itself."""
    hessian, b = oracles.logistic_hessian(X, THETA, L2), np.arange(10.0)

    def quadratic(p, row):
        return p @ hessian @ p / 20 + row @ p

    arguments = (quadratic, np.zeros(10), np.eye(10), lambda p: b @ p)
    found = influence.influences(
        *arguments, solver="cg", max_iterations=2, tolerance=0.9, at_minimum=False
    )
    scale = np.diag(hessian) ** -0.5  # The solver estimates this, from random signs.
    left = b - hessian @ np.asarray(found.scores[0])
    residual = np.linalg.norm(scale * left) / np.linalg.norm(scale * b)
    assert residual > 0.01
    np.testing.assert_allclose(found.residuals, [residual], rtol=0.3)
    with pytest.raises(influence.SolveError, match=r"residual 0\.\d+ after 2 iterations"):
        influence.influences(*arguments, solver="cg", max_iterations=2)


def test_conjugate_gradient_takes_100_000_parameters():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((40, 100_000), np.float32) / 100
    y, b = rng.integers(2, size=40), x[:9].sum(axis=0) + rng.normal(size=100_000) / 100
    found = influence.influences(
        loss, np.zeros(100_000), (x, y), lambda p: b @ p, l2=1.0, at_minimum=False
    )
    # By Woodbury's identity, X (XᵀX / 4 + I)⁻¹ b = (XXᵀ / 4 + I)⁻¹ X b.
    x = x.astype(np.float64)
    expected = (0.5 - y) * np.linalg.solve(x @ x.T / 4 + np.eye(40), x @ b)
    assert_close(found.scores, expected[None], 1e-3)


def test_rows_are_sharded_and_products_ask_for_full_precision(monkeypatch):
    monkeypatch.setattr(_batches, "on_cpu", lambda mesh: False)
    batching = influence.Batching.of(len(Y), 10, mesh_of(4), batch_size=50)
    batches = jax.tree.map(batching.deal, (X, Y))
    assert {shard.data.shape for shard in batches[0].addressable_shards} == {(3, 34, 10)}

    arguments = (jnp.array(THETA), batches, batching.deal_weights(np.ones(len(Y))))
    wrapped = jax.tree_util.Partial(targets)
    lowered = _scores._influences.lower(loss, batching, "cholesky", *arguments, wrapped, L2)
    products = [line for line in lowered.as_text().splitlines() if "dot_general" in line]
    assert products
    assert all("HIGHEST" in line for line in products)
    assert "callback" not in lowered.as_text()
    assert "all-reduce" in lowered.compile().as_text()


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"data": (X, Y[:-1])}, ValueError, "one number of rows"),
        ({"weights": [1, 2]}, ValueError, "one number of rows"),
        ({"weights": -np.ones(len(Y))}, ValueError, "not negative"),
        ({"params": 2 * THETA}, influence.SolveError, "not a minimum"),
        ({"l2": L2 * len(Y)}, influence.SolveError, "penalty on the sum"),
        ({"solver": "lissa"}, ValueError, "solver must be"),
        ({"loss": lambda p, batch: loss(p, batch).sum()}, ValueError, "one number a row"),
        ({"data": (X * np.nan, Y)}, influence.SolveError, "finite"),
    ],
)
def test_bad_arguments_are_named(change, error, message):
    arguments = {"loss": loss, "params": THETA, "data": (X, Y), "targets": targets, "l2": L2}
    with pytest.raises(error, match=message):
        influence.influences(**arguments | change)


def test_it_needs_only_jax_and_its_example_holds():
    script = "import sys, fairjax.influence; print(*sys.modules)"
    modules = {name.split(".")[0] for name in python("-c", script).communicate()[0].split()}
    assert "jax" in modules
    assert not modules & {"flax", "optax", "pyarrow", "pydantic", "scipy"}
    assert doctest.testmod(influence) == (0, 5)
