"""Confidence intervals that hold on tiny cells, and where the true gap is zero.

A gap is the largest of many differences between rates, so noise inflates it, and a percentile
bootstrap never reaches down to zero. The two ends of an interval are therefore found differently:

- The upper end need only be above the one difference that is truly largest. A quantile of the gap
  over resampled rates is, since in every resample the gap is at least that difference.
- The lower end must be below all differences at once, as any of them may look largest. So the
  risk is divided among all ordered pairs of groups, and the best pair's lower limit is taken.

Near zero the upper end cannot miss, and away from zero only half of the ordered pairs can. So the
lower end takes the whole risk, and the upper end half of it.
"""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fairjax.errors import InputError
from fairjax.metrics.gaps import GAPS, gaps, impact_ratio, widest_gaps
from fairjax.metrics.table import GroupTable, Rate

MAX_RESAMPLES = 1_000_000
_VALUES_AT_ONCE = 500_000


class Interval(NamedTuple):
    """An estimate between its confidence limits. All three are NaN if it is undefined."""

    value: float = math.nan
    low: float = math.nan
    high: float = math.nan


@dataclasses.dataclass(frozen=True)
class Resampling:
    """How intervals are made. Equal counts and seeds give equal intervals."""

    confidence: float = 0.95
    resamples: int = 1000
    seed: int = 0

    def __post_init__(self) -> None:
        if not 0.5 <= self.confidence <= 0.9999:
            raise InputError("The confidence must be from 0.5 to 0.9999, such as 0.95.")
        fewest = math.ceil(round(2 / self.risk, 6))  # Or no resample lies in the tail.
        if not fewest <= self.resamples <= MAX_RESAMPLES:
            raise InputError(f"At this confidence, take {fewest:,} to {MAX_RESAMPLES:,} resamples.")
        if self.seed < 0:
            raise InputError("The seed must be 0 or more.")

    @property
    def risk(self) -> float:
        return 1 - self.confidence


def rate_limits(rate: Rate, tail: float) -> tuple[np.ndarray, np.ndarray]:
    """Clopper and Pearson's exact limits. Each misses the true rate with at most chance `tail`."""
    from scipy.special import betaincinv

    def lower(hits: np.ndarray) -> np.ndarray:
        limit = np.where(hits > 0, betaincinv(hits, rate.trials - hits + 1, tail), 0)
        return np.where(rate.trials > 0, limit, np.nan)

    return lower(rate.hits), 1 - lower(rate.trials - rate.hits)


def gap_intervals(table: GroupTable, positive: int | None, how: Resampling) -> dict[str, Interval]:
    """Every gap of `gaps`, each with an interval of its own."""
    if len(table.actual) < 2:
        return dict.fromkeys(GAPS, Interval())
    observed = [rate.value for rate in table.rates]
    resampled, noise = [], []
    for lows, highs in _resample(table.rates, how):
        resampled.append(widest_gaps(lows, highs, positive))
        errors = ([a - b for a, b in zip(ends, observed, strict=True)] for ends in (lows, highs))
        noise.append(widest_gaps(next(errors), next(errors), positive))

    def upper_limit(parts: Sequence[dict[str, np.ndarray]], name: str) -> float:
        return _quantile([part[name] for part in parts], 1 - how.risk / 2)

    def largest(rate: Rate, only: int | None) -> float:
        return _least_distances(rate if only is None else _column(rate, only), how.risk).max()

    values = gaps(table, positive)
    least = {
        "eo_max": largest(table.recall, None),
        "dp_gap": largest(table.selection_rate, positive),
        "tpr_gap": largest(table.recall, positive),
        "fpr_gap": largest(table.false_positive_rate, positive),
        "error_gap": largest(table.error_rate, None),
    }
    # Adding up the pairs' limits also adds up their margins. By the triangle inequality a gap is
    # off by at most the gap of the noise, which is tighter unless some cell is tiny. The two
    # bounds share the risk.
    pairs = _least_distances(table.recall, how.risk / 2)
    by_pairs = {"eo_sum": pairs.max(axis=0).sum(), "eo_mean": pairs.mean()}
    for name, bound in by_pairs.items():
        least[name] = max(bound, values[name] - upper_limit(noise, name))
    return {name: _around(values[name], least[name], upper_limit(resampled, name)) for name in GAPS}


def impact_ratio_interval(table: GroupTable, favourable: int, how: Resampling) -> Interval:
    """The `impact_ratio`. Noise lowers it, so the two ends trade methods with those of a gap."""
    if math.isnan(value := impact_ratio(table, favourable)):
        return Interval()
    rate = _column(table.selection_rate, favourable)
    ratios = [low.min(axis=1) / high.max(axis=1) for (low,), (high,) in _resample([rate], how)]

    # For each ordered pair, the ratio r at which the lower limit of r * top - bottom reaches 0.
    groups = len(rate.hits)
    low, high = rate_limits(rate, how.risk / (groups * (groups - 1)))
    top, bottom = rate.value, rate.value.T
    square, constant = low * (2 * top - low), high.T * (2 * bottom - high.T)
    root = top * bottom + np.sqrt(np.maximum((top * bottom) ** 2 - square * constant, 0))
    most = np.divide(root, square, out=np.ones_like(root), where=square > 0)
    return _around(value, _quantile(ratios, how.risk / 2), min(most.min(), 1))


def _resample(
    rates: Sequence[Rate], how: Resampling
) -> Iterator[tuple[list[np.ndarray], list[np.ndarray]]]:
    """Batches of spans of rates that could have given these counts, as their lows and highs.

    Were each row a uniform number, and a hit if below the true rate, that rate would lie between
    the last hit and the first miss. Unlike resampled rows, such a span varies even if no row or
    every row is a hit, and costs the same for any number of rows.
    """
    rng = np.random.default_rng(how.seed)
    batch = max(_VALUES_AT_ONCE // rates[0].hits.size, 1)
    for start in range(0, how.resamples, batch):
        lows, highs = [], []
        for hits, trials in rates:
            shape = (min(batch, how.resamples - start), *hits.shape)
            below, span, above = (rng.standard_gamma(n, shape) for n in (hits, 1, trials - hits))
            lows.append(below / (total := below + span + above))
            highs.append((below + span) / total)
        yield lows, highs


def _least_distances(rate: Rate, risk: float) -> np.ndarray:
    """Lower limits, which all hold at once, on the distance in each `[pair of groups, class]`.

    As in Newcombe's interval for a difference, the two rates' margins add as squares.
    """
    groups, classes = rate.hits.shape
    low, high = rate_limits(rate, risk / (groups * (groups - 1) * classes))
    value = rate.value
    ordered = value[:, None] - value - np.hypot((value - low)[:, None], high - value)
    first, second = np.triu_indices(groups, 1)
    return np.maximum(ordered[first, second], ordered[second, first]).clip(0)


def _column(rate: Rate, code: int) -> Rate:
    return Rate(rate.hits[:, [code]], rate.trials[:, [code]])


def _quantile(batches: Sequence[np.ndarray], share: float) -> float:
    # By this rule a further draw falls below the result with chance `share`, however few are made.
    return float(np.quantile(np.concatenate(batches), share, method="weibull"))


def _around(value: float, low: float, high: float) -> Interval:
    if math.isnan(value):
        return Interval()
    return Interval(value, float(min(low, value)), float(max(high, value)))
