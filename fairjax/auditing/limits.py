"""Limits on gaps, for a check that can stop a release."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from fairjax.auditing.measures import DISPARITIES, RATIO, Audit
from fairjax.errors import InputError, suggest


class Verdict(NamedTuple):
    attribute: str
    metric: str
    limit: float
    value: float  # What was held against the limit: the estimate, or its interval's worse end.
    passed: bool


def check_limits(result: Audit, limits: Mapping[str, float], strict: bool = False) -> list[Verdict]:
    """Holds every attribute to every limit. What is undefined fails.

    A gap passes at or below its limit, and `impact_ratio` at or above. If `strict`, so must the
    whole interval.
    """
    for metric, limit in limits.items():
        _check_limit(metric, limit, result)
    verdicts = []
    for attribute, found in result.attributes.items():
        for metric, limit in limits.items():
            value, low, high = found.disparities[metric]
            if strict:
                value = low if metric == RATIO else high
            room = value - limit if metric == RATIO else limit - value
            # Rounded, so that rates of 0.8 and 0.7 meet a limit of 0.1.
            passed = not math.isnan(room) and round(room, 12) >= 0
            verdicts.append(Verdict(attribute, metric, limit, value, passed))
    return verdicts


def _check_limit(metric: str, limit: float, result: Audit) -> None:
    if metric not in DISPARITIES:
        raise InputError(f"--limit: there is no gap {metric!r}. {suggest(metric, DISPARITIES)}")
    # A limit meant in percent would pass everything.
    most = len(result.classes) if metric == "eo_sum" else 1
    if not 0 <= limit <= most:
        raise InputError(f"--limit: {metric} is a fraction from 0 to {most}. For 10%, write 0.1.")
    if metric == RATIO and result.favourable is None:
        raise InputError(
            f"A limit on {RATIO} needs the decision that people want, as --favourable."
        )
    if metric not in ("dp_gap", RATIO) and not result.has_outcomes:
        raise InputError(f"A limit on {metric} needs the true outcomes, as --label.")
