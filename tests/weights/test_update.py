import doctest

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairjax import weights
from tests import oracles

update = jax.jit(weights.update, static_argnames=("normalization", "per_class"))


def problem(seed, outputs, rows=103):
    rng = np.random.default_rng(seed)
    labels = rng.integers(max(outputs, 2), size=rows)
    return 2 * rng.normal(size=(rows, outputs)).astype(np.float32), labels


def test_a_worked_example():
    # The true classes have the probabilities 0.8, 0.6 and 0.1.
    logits = jnp.log(jnp.array([[0.8, 0.2], [0.4, 0.6], [0.9, 0.1]]))
    state, groups = update(weights.init(3), logits, jnp.array([0, 1, 1]), normalization="none")
    correct_loss = -(np.log(0.8) + np.log(0.6)) / 2
    np.testing.assert_allclose(state.weights, [correct_loss / 2] * 2 + [np.log(10)], rtol=1e-6)
    np.testing.assert_allclose(groups.share, [2 / 3, 1 / 3], rtol=1e-6)
    np.testing.assert_allclose(groups.loss, [correct_loss, np.log(10)], rtol=1e-6)


@pytest.mark.parametrize("per_class", [False, True])
@pytest.mark.parametrize("normalization", ["none", "dataset", "class"])
@pytest.mark.parametrize("outputs", [1, 2, 5])
@given(seed=st.integers(0, 10**6))
def test_weights_match_the_equations(outputs, normalization, per_class, seed):
    logits, labels = problem(seed, outputs)
    options = {"normalization": normalization, "per_class": per_class}
    state, _ = update(weights.init(103), logits, labels, **options)
    expected = oracles.paper_weights(logits, labels, **options)
    np.testing.assert_allclose(state.weights, expected, rtol=2e-5)


def test_float32_sums_hold_on_a_million_rows():
    logits, labels = problem(0, 1, rows=1_000_000)
    state, _ = update(weights.init(len(labels)), logits, labels, normalization="none")
    np.testing.assert_allclose(state.weights, oracles.paper_weights(logits, labels), rtol=2e-5)


@given(seed=st.integers(0, 10**6), smoothing=st.sampled_from([0, 0.3, 0.95, 1]))
def test_smoothing_is_a_running_mean_that_keeps_class_totals(seed, smoothing):
    (first, labels), (second, _) = problem(seed, 3), problem(seed + 1, 3)
    state, _ = update(weights.init(103), first, labels, smoothing=smoothing)
    state, _ = update(state, second, labels, smoothing=smoothing)
    old, new = (oracles.paper_weights(logits, labels, "class") for logits in (first, second))
    np.testing.assert_allclose(state.weights, smoothing * old + (1 - smoothing) * new, rtol=2e-5)
    np.testing.assert_allclose(np.bincount(labels, state.weights), np.bincount(labels), rtol=2e-5)


def test_padding_enters_no_count_whatever_it_holds():
    logits, labels = problem(0, 3)
    mask = np.arange(103) < 90
    state, groups = update(
        weights.init(103), np.where(mask[:, None], logits, np.nan), labels, mask=mask
    )
    expected = oracles.paper_weights(logits[:90], labels[:90], "class")
    np.testing.assert_allclose(state.weights, np.pad(expected, (0, 13)), rtol=2e-5)
    assert groups.share[1] == pytest.approx(np.mean(logits[:90].argmax(1) != labels[:90]))


@pytest.mark.parametrize("margin", [1.0, 1000.0, -1.0])
@pytest.mark.parametrize("normalization", ["dataset", "class"])
def test_an_empty_group_leaves_uniform_weights(margin, normalization):
    labels = jnp.array([0, 1, 1])
    logits = margin * (2.0 * labels[:, None] - 1)
    state, groups = update(weights.init(3), logits, labels, normalization=normalization)
    np.testing.assert_allclose(state.weights, 1, rtol=1e-6)
    assert np.isnan(groups.loss[1 if margin > 0 else 0])


def test_errors_are_counted_at_the_cut():
    logits, labels = jnp.array([[-3.0], [-1.0], [-1.0]]), jnp.array([0, 1, 0])
    assert weights.misclassified(logits, labels).tolist() == [False, True, False]
    assert weights.misclassified(logits, labels, cut=-2.0).tolist() == [False, False, True]


def test_of_tied_classes_the_first_is_predicted():
    rng = np.random.default_rng(0)
    logits, labels = rng.integers(3, size=(200, 4)).astype(np.float32), rng.integers(4, size=200)
    wrong = weights.misclassified(logits, labels)
    np.testing.assert_array_equal(wrong, logits.argmax(axis=1) != labels)


def test_mistakes_are_refused():
    logits, labels = problem(0, 2)
    with pytest.raises(ValueError, match="labels of shape"):
        weights.cross_entropy(logits, labels[:, None])
    with pytest.raises(ValueError, match="state has 5 rows"):
        weights.update(weights.init(5), logits, labels)
    with pytest.raises(ValueError, match="normalization"):
        weights.update(weights.init(103), logits, labels, normalization="batch")


def test_the_docstring_example():
    outcome = doctest.testmod(weights)
    assert outcome.attempted > 0
    assert outcome.failed == 0


def test_the_first_updates_count_equally_and_later_ones_are_smoothed():
    rng = np.random.default_rng(0)
    logits, labels = rng.normal(size=(4, 30, 1)).astype(np.float32), rng.integers(0, 2, 30)
    alone = [weights.update(weights.init(30), one, labels)[0].weights for one in logits]
    state = weights.init(30)
    for one in logits:
        state, _ = weights.update(state, one, labels, history=3, smoothing=0.9)
    expected = 0.9 * np.mean(alone[:3], axis=0) + 0.1 * alone[3]
    np.testing.assert_allclose(state.weights, expected, rtol=1e-5)
