"""The statistics behind the benchmarks' tables."""

import numpy as np
import pytest
import scipy.stats

from benchmarks import paired
from fairjax.data import Categories

BEFORE, AFTER = [0.30, 0.40, 0.20], [0.12, 0.15, 0.09]


def records(floor=0.1):
    """The second method's seeds come in another order, which the pairing must not mind."""
    gaps = [("erm", seed, BEFORE[seed]) for seed in (0, 1, 2)]
    gaps += [("ours", seed, AFTER[seed]) for seed in (2, 0, 1)]
    return [{"data": "a", "method": m, "seed": s, "g": g, "g_floor": floor} for m, s, g in gaps]


def test_differences_are_those_of_a_paired_t_test():
    ours = paired.compare(records(), ["g"]).loc["a", "ours"]
    assert (ours.g, ours.g_change, ours.seeds) == pytest.approx((0.12, -0.18, 3))
    t = scipy.stats.ttest_rel(AFTER, BEFORE).statistic
    assert ours.g_change / ours.g_change_se == pytest.approx(t)
    assert paired.percent(ours.g_change, ours.g_change_se, "+") == "-18.0 ± 4.0"
    with pytest.raises(ValueError, match="Two records share"):
        paired.compare(records() * 2, ["g"])


def test_the_share_of_a_gap_above_its_floor():
    ours = paired.share_removed(records(), "g").loc["a", "ours"]
    # The residuals, removed - 0.9 * excess, are 0, -0.02 and 0.02.
    assert (ours.share, ours.share_se) == pytest.approx((0.9, 0.02 / np.sqrt(3) / 0.2))
    assert ours.clear
    assert not paired.share_removed(records(floor=0.2), "g").clear.any()


def test_any_decisions_can_be_measured():
    labels, predictions = np.array([[1, 1, 0, 0, 1, 1, 0, 0], [1, 1, 0, 1, 1, 0, 0, 0]])
    groups = Categories(codes=np.repeat([0, 1], 4), names=("a", "b"))
    found = paired.measure(labels, predictions, groups)
    assert (found["accuracy"], found["eo_sum"], found["dp_gap"]) == (0.75, 1, 0.5)
    assert 0 < found["eo_sum_floor"] < 1
