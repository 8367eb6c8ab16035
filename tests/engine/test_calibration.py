import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar
from scipy.special import expit, softmax
from sklearn.calibration import _sigmoid_calibration

from fairjax.engine.calibration import Calibration


def test_two_classes_get_platts_scaling():
    rng = np.random.default_rng(0)
    logits = rng.normal(1, 3, (500, 1)).astype(np.float32)
    labels = 1 * (rng.random(500) < expit(0.4 * logits[:, 0] - 1))
    expected = -np.array(_sigmoid_calibration(logits[:, 0].astype(float), labels))
    np.testing.assert_allclose(Calibration.fit(logits, labels), expected, atol=1e-4)


def test_more_classes_get_the_likeliest_temperature():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 4, (20_000, 3))
    labels = (logits / 3 + rng.gumbel(size=logits.shape)).argmax(axis=1)
    best = minimize_scalar(lambda a: -np.log(softmax(a * logits, 1)[range(20_000), labels]).sum())
    assert Calibration.fit(logits, labels) == pytest.approx((best.x, 0), abs=1e-3)


@given(st.integers(0, 999), st.sampled_from([1, 3]), st.sampled_from([-1e4, -1, 0, 1, 1e4]))
def test_any_scores_give_probabilities_in_their_own_order(seed, width, strength):
    rng = np.random.default_rng(seed)
    labels = rng.integers(0, max(width, 2), rng.integers(2, 30))
    signal = 2 * labels[:, None] - 1 if width == 1 else np.eye(width)[labels]
    logits = (strength * (signal + rng.random(signal.shape) / 2)).astype(np.float32)
    found = Calibration.fit(logits, labels).probabilities(logits)
    np.testing.assert_allclose(found.sum(axis=1), 1)
    assert (found > 0).all()
    if width == 1:
        assert (np.diff(found[np.argsort(logits[:, 0]), 1]) >= 0).all()
    else:
        np.testing.assert_array_equal(found.argmax(axis=1), logits.argmax(axis=1))
