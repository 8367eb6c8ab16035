import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.utils.class_weight import compute_sample_weight

from fairjax.engine import balancing_weights, row_order
from fairjax.errors import InputError
from tests.helpers import config_for, fitted, loans, plan_for, results, run


@given(st.lists(st.floats(0, 100), min_size=1, max_size=50).filter(any), st.integers(0, 99))
def test_a_row_recurs_as_often_as_expected_but_for_rounding(visits, seed):
    order = row_order(seed, 1, len(visits), np.array(visits))
    expected = np.array(visits) / sum(visits) * len(visits)
    assert len(order) == len(visits)
    assert (abs(np.bincount(order, minlength=len(visits)) - expected) < 1 + 1e-9).all()


def test_the_rounding_is_unbiased_and_equal_visits_are_a_shuffle():
    visits = np.array([0.2, 0.3, 2.5])
    counts = [np.bincount(row_order(0, epoch, 3, visits), minlength=3) for epoch in range(2000)]
    np.testing.assert_allclose(np.mean(counts, axis=0), visits, atol=0.03)
    np.testing.assert_array_equal(row_order(0, 1, 99, np.ones(99)), row_order(0, 1, 99))


@given(st.lists(st.integers(-1, 5), min_size=2).filter(lambda strata: max(strata) >= 0))
def test_balancing_weights_are_scikit_learns(strata):
    strata = np.array(strata)
    found, known = balancing_weights(strata), strata >= 0
    np.testing.assert_allclose(found[known], compute_sample_weight("balanced", strata[known]))
    assert (found[~known] == 1).all()


def test_any_method_can_sample_and_the_result_says_what_that_read(tmp_path):
    frame = loans(600, offset=1).assign(old=lambda frame: frame.income > 45)
    entries = [{"name": "erm", "label": s, "train": {"sampling": s}} for s in ("classes", "cells")]
    config = config_for(tmp_path, frame, {"sensitive": ["sex", "old"]}, methods=entries)
    by_class, by_sex, by_age = run(config, tmp_path / "w").results
    assert results(tmp_path / "w").sensitive_use.tolist() == ["none", "none", "train", "train"]

    def totals(result):
        return np.multiply(
            result.measurements[0].train_counts, result.measurements[0].train_weights
        )

    np.testing.assert_allclose(totals(by_class).sum(axis=0), 180, rtol=0.08)
    np.testing.assert_allclose([totals(by_sex), totals(by_age)], 90, rtol=0.15)


def test_weights_can_become_visits(tmp_path):
    entry = {"name": "dynamic", "refresh": "recorded", "train": {"sampling": "weights"}}
    fit, *_ = fitted(config_for(tmp_path, methods=[entry]))
    assert fit.log[-1]["weight_wrong"] == 1 < fit.log[-1]["refresh_weight_wrong"]
    assert {0, 1, 2} <= set(fit.weights)
    assert fit.weights.sum() == 180


@pytest.mark.parametrize(
    ("data", "train", "message"),
    [({"sensitive": []}, {}, "needs sensitive labels"), ({}, {"refit_head": True}, "would undo")],
)
def test_sampling_that_cannot_work_is_refused(tmp_path, data, train, message):
    config = config_for(tmp_path, data=data, methods=["erm"], train=train | {"sampling": "cells"})
    with pytest.raises(InputError, match=message):
        plan_for(config)
