"""A worked example of each rule of AFR, XRM and VFair."""

import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from scipy import special

from fairjax.engine import Trainer
from fairjax.methods.robust import vfair
from fairjax.methods.two_models import afr, xrm
from fairjax.methods.two_models.twins import Twins
from fairjax.models import Linear
from tests.helpers import config_for, fitted, loans
from tests.methods.test_equations import AS_GIVEN, INPUTS, LABELS, log_loss, step_of

close = np.testing.assert_allclose


def test_afr_weighs_hard_rows_and_small_classes():
    own = np.array([0.9, 0.5, 0.2])
    logits = special.logit([1 - own[0], own[1], own[2]])[:, None]
    expected = np.exp(-2 * own) / [1, 2, 2]
    close(afr.afr_weights(logits, np.array([0, 1, 1]), 2.0), expected / expected.sum())


def test_afr_holds_out_a_share_of_each_class_but_never_all_of_one():
    labels = np.repeat([0, 1, 2], [50, 6, 1])
    assert list(np.bincount(labels, afr.held_out_rows(labels, 0.2, seed=0))) == [10, 2, 0]


@pytest.mark.parametrize("logits", [1, 3])
def test_afr_finds_the_minimum_near_the_first_head(logits):
    rng = np.random.default_rng(0)
    inputs, start = rng.normal(size=(30, 4)), rng.normal(size=(4, logits))
    labels, weights = rng.integers(max(2, logits), size=30), rng.dirichlet(np.ones(30))

    def penalised(head):
        scores = np.pad(inputs @ head, ((0, 0), (logits == 1, 0)))
        losses = -special.log_softmax(scores, axis=1)[np.arange(30), labels]
        return weights @ losses + 0.1 * np.sum((head - start) ** 2)

    found = afr.fit_near(start, inputs, labels, weights, 0.1)
    for nudge in 1e-3 * np.eye(start.size).reshape(-1, *start.shape):
        assert penalised(found) < min(penalised(found + nudge), penalised(found - nudge))


def test_afr_refits_on_rows_that_its_network_never_saw(tmp_path, monkeypatch):
    seen, fit = [], Trainer.fit
    monkeypatch.setattr(Trainer, "fit", lambda self, name: seen.append(self) or fit(self, name))
    found, _, splits = fitted(config_for(tmp_path, loans(301), methods=["afr"]))
    (first,) = seen
    is_first = np.isin(splits.train.positions, first.data.train.positions)
    np.testing.assert_array_equal(found.weights == 0, is_first)
    assert is_first.mean() == pytest.approx(0.8, abs=0.01)


def test_xrm_flips_a_label_by_the_confidence_above_chance():
    # The chances are (0.8 - 1/2) * 2 = 0.6, and (0.6 - 1/3) * 3/2 = 0.4.
    two, three = jnp.log(jnp.array([[4.0]] * 2)), jnp.log(jnp.array([[0.1, 0.3, 0.6]] * 2))
    assert list(xrm.flip(jnp.array([0, 0]), two, jnp.array([0.59, 0.61]))) == [1, 0]
    assert list(xrm.flip(jnp.array([0, 0]), three, jnp.array([0.39, 0.41]))) == [2, 0]


def test_an_xrm_twin_learns_its_own_rows_and_relabels_the_others():
    twins = Twins(base=Linear()).build(AS_GIVEN, jnp.zeros(1), nnx.Rngs(0))
    twins.debiased.head.bias[...], twins.biased.head.bias[...] = jnp.array([[30.0], [-30.0]])
    working, coins = jnp.array([0, 0, 1, 0]), jnp.array([False, False, True, True])
    found = xrm.xrm_loss(step_of(model=twins), working, coins, jnp.uint32(0))
    # The first twin misses its two rows of class 0, and the second its one row of class 1.
    close(found.value, (30 + 30) / 2 + 30, rtol=1e-5)
    assert list(found.state) == [0, 0, 1, 1]


@pytest.mark.parametrize(("epsilon", "harmless_binds"), [(9.0, True), (0.0, False)])
def test_vfair_weights(epsilon, harmless_binds):
    model = Linear().build(AS_GIVEN, jnp.zeros(1), nnx.Rngs(0))
    model.head.kernel[...] = jnp.array([[0.5], [1.0]])
    logits = INPUTS[:4] @ [0.5, 1.0]
    losses = log_loss(logits)
    mean = 0.75 * 0.4 + 0.25 * losses.mean()
    scores = (losses - mean) / np.sqrt(np.mean((losses - mean) ** 2))
    slopes = (special.expit(logits) - LABELS[:4])[:, None] * np.c_[INPUTS[:4], np.ones(4)]
    of_mean, of_deviation = slopes.mean(axis=0), scores @ slopes / 4
    harmless = epsilon - of_deviation @ of_mean / (of_mean @ of_mean)
    assert (harmless > -scores.min()) == harmless_binds

    found = vfair.vfair_loss(step_of(model=model), 0.4, epsilon, 0.75)
    close(found.weights[:4], max(harmless, -scores.min()) + scores, atol=1e-5)
    close(found.state, mean, rtol=1e-6)
