import numpy as np
import pytest
from scipy import stats

from benchmarks import audit_coverage as simulation
from fairjax import metrics
from fairjax.errors import InputError

HOW = metrics.Resampling()


def selecting(hits, sizes):
    """A table in which every decision is right."""
    counts = np.stack([np.subtract(sizes, hits), hits], axis=1)
    return metrics.GroupTable(counts, counts, counts)


@pytest.mark.parametrize("name", simulation.WORLDS)
def test_intervals_cover_the_truth(name):
    tables = 200
    found = simulation.coverage(simulation.WORLDS[name], simulation.audited, tables, resamples=100)
    least = stats.binom.ppf(0.002, tables, 0.95) / tables
    assert {name: share for name, (share, _) in found.items() if not share >= least} == {}


def test_the_simulation_fails_the_percentile_bootstrap():
    world = simulation.WORLDS["Two groups of 5,000, no gap"]
    assert simulation.coverage(world, simulation.bootstrapped, 20)["eo_sum"][0] == 0


def test_exact_coverage_of_tiny_groups():
    """Sums over every table that groups of 3 and 7 can give, for rates from 0 to 1."""
    rates, sizes = np.linspace(0, 1, 21), (3, 7)
    gap, covered = abs(rates[:, None] - rates), np.zeros((21, 21))
    for hits in np.ndindex(4, 8):
        _, low, high = metrics.gap_intervals(selecting(hits, sizes), 1, HOW)["dp_gap"]
        chances = np.outer(
            *(stats.binom.pmf(k, n, rates) for k, n in zip(hits, sizes, strict=True))
        )
        covered += chances * ((low <= gap) & (gap <= high))
    assert covered.min() >= 0.95


def test_large_groups_get_the_textbook_intervals():
    table, how = selecting([30_000, 20_000], [50_000] * 2), metrics.Resampling(0.9, 20_000)
    z = stats.norm.ppf(0.95)
    value, low, high = metrics.gap_intervals(table, 1, how)["dp_gap"]
    margin = z * np.sqrt(2 * 0.24 / 50_000)
    assert (value, value - low, high - value) == pytest.approx((0.2, margin, margin), rel=0.03)

    value, low, high = metrics.impact_ratio_interval(table, 1, how)
    margin = z * np.sqrt(0.4 / 30_000 + 0.6 / 20_000)  # Of the ratio's logarithm.
    found = (value, np.log(value / low), np.log(high / value))
    assert found == pytest.approx((2 / 3, margin, margin), rel=0.03)


def test_a_tiny_group_does_not_hide_a_gap_between_large_ones():
    counts = np.array([[[900, 100], [400, 600]], [[700, 300], [200, 800]], [[1, 1], [1, 1]]])
    low, high = zip(
        *(simulation.audited(counts, 1, 0)[g] for g in ("eo_sum", "tpr_gap")), strict=True
    )
    assert low[0] > 0.25
    assert low[1] > 0.13
    assert high[1] > 0.6  # Nor can the tiny group be declared safe.


def test_rate_limits_match_scipy():
    hits, trials = np.array([0, 1, 9, 500, 0]), np.array([4, 7, 9, 2000, 0])
    found = np.transpose(metrics.rate_limits(metrics.Rate(hits, trials), 0.025))
    expected = [
        stats.binomtest(k, n).proportion_ci() for k, n in zip(hits, trials[:4], strict=False)
    ]
    np.testing.assert_allclose(found, [*expected, [np.nan] * 2], atol=1e-9)


def test_intervals_follow_the_seed():
    table = selecting([30, 20], [50, 50])
    first, again, other = (
        metrics.gap_intervals(table, 1, metrics.Resampling(seed=seed)) for seed in (0, 0, 1)
    )
    assert first == again != other


def test_what_is_undefined_has_no_interval():
    found = metrics.gap_intervals(selecting([0, 4], [5, 9]), 1, HOW)
    assert np.isnan([found["tpr_gap"], found["eo_sum"]]).all()
    assert np.isfinite([found["dp_gap"], found["fpr_gap"]]).all()
    assert np.isnan(list(metrics.gap_intervals(selecting([2], [5]), 1, HOW).values())).all()
    assert np.isnan(metrics.impact_ratio_interval(selecting([0, 0], [5, 9]), 1, HOW)).all()


@pytest.mark.parametrize("wrong", [(95, 1000, 0), (0.95, 39, 0), (0.999, 1000, 0), (0.95, 40, -1)])
def test_settings_that_cannot_give_the_coverage_are_refused(wrong):
    with pytest.raises(InputError):
        metrics.Resampling(*wrong)
