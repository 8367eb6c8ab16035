import dataclasses

import jax
import numpy as np
import pytest
import scipy.special
from sklearn.linear_model import LogisticRegression

from fairjax import influence
from fairjax.engine import LANES, newton
from fairjax.weights import cross_entropy
from tests import oracles
from tests.helpers import config_for, loans, standardized, trainer_for


def linear_trainer(folder, frame=None, devices=1, data=None, **train):
    return trainer_for(config_for(folder, frame, data, model="linear", train=train), devices)[0]


def probabilities(logits):
    return scipy.special.expit(logits) if logits.shape[1] == 1 else scipy.special.softmax(logits, 1)


def assert_scikit_learns(trainer, fit, weights, within=2e-4):
    data, l2 = trainer.data, trainer.options.head_l2
    oracle = LogisticRegression(alpha=l2, solver="newton-cg", tol=1e-12, max_iter=999)
    oracle.fit(standardized(data, data.train), data.train.labels, weights)
    expected = oracle.predict_proba(standardized(data, data.validation))
    assert fit.error is None
    np.testing.assert_allclose(
        probabilities(fit.logits), expected[:, -fit.logits.shape[1] :], atol=within
    )


@pytest.mark.parametrize(("classes", "devices"), [(2, 1), (2, 4), (3, 1)])
def test_every_lane_reaches_scikit_learns_optimum(tmp_path, classes, devices):
    trainer = linear_trainer(tmp_path, loans(303, classes=classes), devices, head_l2=0.3)
    head, rng = trainer.fit_head(), np.random.default_rng(0)
    assert_scikit_learns(trainer, head.initial, None)
    weights = [rng.exponential(size=181) * (rng.random(181) > k / 10) for k in range(LANES - 1)]
    # Starts this far off make a full Newton step overshoot.
    starts = [k * rng.normal(size=head.initial.coefficients.shape) for k in range(LANES - 1)]
    for fit, row in zip(head.refit(weights, starts), weights, strict=True):
        assert_scikit_learns(trainer, fit, row)


@pytest.mark.parametrize("l2", [1, 1e-3])
@pytest.mark.parametrize(
    "frame",
    [
        loans().assign(twin=lambda frame: frame.debt, again=lambda frame: frame.region, one=1),
        loans().assign(y=lambda frame: 1 * (frame.debt > 0)),
        loans().iloc[np.arange(300) % 20],
    ],
    ids=["duplicated and constant columns", "separable", "duplicate rows"],
)
def test_degenerate_tables_are_fitted(tmp_path, frame, l2):
    trainer = linear_trainer(tmp_path, frame, head_l2=l2)
    assert_scikit_learns(trainer, trainer.fit_head().initial, None, within=2e-3)


def test_many_identical_rows_in_order_of_class_reach_the_optimum(tmp_path):
    """Their rounding errors add up instead of cancelling."""
    frame = loans(50_000, offset=1.5)[["region", "sex", "y"]].sort_values("y")
    trainer = linear_trainer(tmp_path, frame)
    head, rng = trainer.fit_head(), np.random.default_rng(0)
    for weight in (1, 2, 4, 8):
        weights = np.where(trainer.data.train.labels, 1, 1 / weight)
        (fit,) = head.refit([weights], [rng.normal(size=head.initial.coefficients.shape)])
        assert_scikit_learns(trainer, fit, weights)


def test_a_head_too_wide_to_factor(tmp_path):
    frame = loans(3000).assign(shop=[f"s{row % 1100}" for row in range(3000)])
    trainer = linear_trainer(tmp_path, frame, data={"min_category_rows": 1})
    head = trainer.fit_head()
    assert head.initial.coefficients.size > influence.MOST_FACTORED
    assert_scikit_learns(trainer, head.initial, None)


def test_the_closed_form_hessian_is_that_of_jax():
    rng = np.random.default_rng(0)
    x, y, weights, theta = (
        rng.normal(size=(50, 4)),
        rng.integers(2, size=50),
        rng.random(50),
        rng.random(4),
    )
    expected = jax.hessian(lambda theta: weights @ cross_entropy((x @ theta)[:, None], y))(theta)
    p = scipy.special.expit(x @ theta)
    np.testing.assert_allclose(newton.batch_hessian(x, weights * p * (1 - p)), expected, atol=1e-5)


@pytest.mark.parametrize("devices", [1, 4])
@pytest.mark.parametrize("solver", ["cholesky", "cg"])
def test_influences_on_adult_agree_with_numpy(solver, devices):
    config = {"data": "adult", "methods": ["erm"], "model": "linear"}
    trainer = trainer_for(config, devices)[0]
    data, head = trainer.data, trainer.fit_head()
    rows, groups = data.validation, data.validation.sensitive["sex"].codes
    targets = influence.Targets.of("dp", head.initial.logits[:, 0], rows.labels, groups)
    scores = np.asarray(head.influences(targets, "validation", solver).scores)

    x, other = (
        np.pad(standardized(data, r), [(0, 0), (0, 1)], constant_values=1)
        for r in (data.train, rows)
    )
    l2 = np.append(np.ones(x.shape[1] - 1), 0)
    theta = oracles.logistic_fit(x, data.train.labels, l2)
    p = scipy.special.expit(other @ theta)
    slopes = other * (p * (1 - p))[:, None]
    gradients = [
        slopes[groups == 1].mean(0) - slopes[groups == 0].mean(0),
        (p - rows.labels) @ other,
    ]
    for found, gradient in zip(scores, gradients, strict=False):
        expected = oracles.logistic_influences(x, data.train.labels, theta, l2, gradient)
        assert np.linalg.norm(found - expected) < 1e-3 * np.linalg.norm(expected)


def test_a_network_keeps_its_body_and_gets_the_best_head_for_it(tmp_path):
    trainer = trainer_for(config_for(tmp_path, model={"hidden": [8, 6]}))[0]
    options = trainer.options.model_copy(update={"refit_head": True})
    refitted = dataclasses.replace(trainer, options=options).fit()
    before, after = trainer.fit().predictor.arrays(), refitted.predictor.arrays()
    changed = {name for name in before if not np.array_equal(before[name], after[name])}
    assert changed == {"params/layers/2/kernel", "params/layers/2/bias"}

    rows = trainer.data.train
    features = standardized(trainer.data, rows)
    for layer in ("params/layers/0", "params/layers/1"):
        features = np.maximum(features @ after[f"{layer}/kernel"] + after[f"{layer}/bias"], 0)
    oracle = LogisticRegression(solver="newton-cg", tol=1e-12).fit(features, rows.labels)
    logits = trainer.score(refitted.predictor, rows)[:, 0]
    np.testing.assert_allclose(logits, oracle.decision_function(features), atol=2e-3)


def test_a_fit_that_does_not_converge_is_an_error(tmp_path):
    with pytest.raises(influence.SolveError, match=r"converge .residual.*head_l2"):
        linear_trainer(tmp_path).fit_head(weights=np.full(180, 1e38))
