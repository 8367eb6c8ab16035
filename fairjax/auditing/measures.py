"""The result of an audit: counts, rates, gaps and their intervals."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from fairjax import metrics
from fairjax.auditing.decisions import Decisions
from fairjax.data.columns import Categories
from fairjax.errors import listing
from fairjax.metrics import GAPS, RATES, Interval, Resampling
from fairjax.reporting.remarks import count

RATIO = "impact_ratio"
DISPARITIES = (*GAPS, RATIO)
UTILITIES = ("accuracy", "f1", "auc", "balanced_accuracy", "worst_group_accuracy", "accuracy_std")

_ENDS = ("low", "high")
METRIC_COLUMNS = (
    *("attribute", "n_rows", "n_missing", *UTILITIES, *DISPARITIES),
    *(f"{name}_{end}" for name in DISPARITIES for end in _ENDS),
    *(f"{gap}_floor" for gap in GAPS),
    "confidence",
)
GROUP_COLUMNS = (
    *("attribute", *metrics.GROUP_COLUMNS, RATIO),
    *(f"{name}_{end}" for name in RATES for end in _ENDS),
)


class Comparison(NamedTuple):
    """The groups of one attribute. What is undefined is NaN."""

    missing: int  # Rows that have no group, and count in `accuracy`, `f1` and `auc` alone.
    utilities: dict[str, float]
    disparities: dict[str, Interval]
    floors: dict[str, float]
    groups: list[dict[str, Any]]  # The `GROUP_COLUMNS` of each group and class.


class Audit(NamedTuple):
    """What was measured. It holds no single row's data."""

    attributes: dict[str, Comparison]
    rows: int
    classes: tuple[str, ...]
    positive: str | None
    favourable: str | None
    has_outcomes: bool
    resampling: Resampling
    description: str
    notices: list[str]

    def by_attribute(self) -> list[dict[str, Any]]:
        """The `METRIC_COLUMNS` of each attribute."""
        rows = []
        for name, found in self.attributes.items():
            intervals = found.disparities.values()
            values = (
                *(name, self.rows, found.missing, *found.utilities.values()),
                *(interval.value for interval in intervals),
                *(end for interval in intervals for end in (interval.low, interval.high)),
                *(*found.floors.values(), self.resampling.confidence),
            )
            rows.append(dict(zip(METRIC_COLUMNS, values, strict=True)))
        return rows

    def by_group(self) -> list[dict[str, Any]]:
        """The `GROUP_COLUMNS` of each attribute, group and class."""
        return [row for found in self.attributes.values() for row in found.groups]


def measure(decisions: Decisions, how: Resampling) -> Audit:
    classes, positive, favourable = decisions[:3]
    overall, notices = _overall(decisions), [*decisions.notices, *_remarks(decisions)]
    attributes = {}
    for name, groups in decisions.groups.items():
        # Decisions stand in for absent outcomes. All that would rest on those is then blanked.
        labels = decisions.predictions if decisions.labels is None else decisions.labels
        table = metrics.GroupTable.of(
            labels, decisions.predictions, len(classes), groups.codes, len(groups.names)
        )
        ratio = Interval()
        if favourable is not None:
            ratio = metrics.impact_ratio_interval(table, favourable, how)
        found = Comparison(
            missing=int(groups.missing().sum()),
            utilities=overall | metrics.cell_accuracies(table),
            disparities=metrics.gap_intervals(table, positive, how) | {RATIO: ratio},
            floors=metrics.sampling_floors(table, positive),
            groups=[{"attribute": name} | row for row in _records(table, groups, decisions, how)],
        )
        attributes[name] = _without_outcomes(found) if decisions.labels is None else found
        notices += _doubts(name, groups, table, decisions)
    return Audit(
        attributes=attributes,
        rows=len(decisions.predictions),
        classes=classes,
        positive=None if positive is None else classes[positive],
        favourable=None if favourable is None else classes[favourable],
        has_outcomes=decisions.labels is not None,
        resampling=how,
        description=decisions.description,
        notices=notices,
    )


def _overall(decisions: Decisions) -> dict[str, float]:
    labels, scores, positive = decisions.labels, decisions.scores, decisions.positive
    if labels is None:
        return {}
    everyone = metrics.GroupTable.of(labels, decisions.predictions, len(decisions.classes))
    ranked = scores is not None and not np.isnan(scores).any()
    auc = metrics.auc(labels, scores, positive) if scores is not None and ranked else math.nan
    return metrics.utility(everyone, positive) | {"auc": auc}


def _records(
    table: metrics.GroupTable, groups: Categories, decisions: Decisions, how: Resampling
) -> Iterator[dict[str, Any]]:
    ratios = np.full(table.actual.shape, np.nan)
    if (code := decisions.favourable) is not None:
        chosen = table.selection_rate.value[:, code]
        ratios[:, code] = metrics.Rate(chosen, np.fmax.reduce(chosen, keepdims=True)).value
    extra = {RATIO: ratios}
    for name, rate in table.named_rates.items():
        for end, limits in zip(_ENDS, metrics.rate_limits(rate, how.risk / 2), strict=True):
            extra[f"{name}_{end}"] = np.broadcast_to(limits, ratios.shape)
    for place, record in enumerate(table.records(groups.names, decisions.classes)):
        yield record | {name: values.item(place) for name, values in extra.items()}


def _without_outcomes(found: Comparison) -> Comparison:
    unknown = ("n_actual", "n_correct", "tpr", "fpr", "error_rate")
    blank = {column: math.nan for column in GROUP_COLUMNS if column.startswith(unknown)}
    known = {name: found.disparities[name] for name in ("dp_gap", RATIO)}
    return found._replace(
        utilities=dict.fromkeys(UTILITIES, math.nan),
        disparities=dict.fromkeys(DISPARITIES, Interval()) | known,
        floors=dict.fromkeys(GAPS, math.nan) | {"dp_gap": found.floors["dp_gap"]},
        groups=[row | blank for row in found.groups],
    )


def _remarks(decisions: Decisions) -> Iterator[str]:
    if decisions.predictions.min() == decisions.predictions.max():
        only = decisions.classes[decisions.predictions[0]]
        yield f"Every row has the decision {only!r}, so no group is selected more than another."
    if decisions.scores is not None and (gone := int(np.isnan(decisions.scores).any(axis=1).sum())):
        yield f"The AUC is undefined, as scores are missing in {count(gone, 'row')}."
    if decisions.labels is None and decisions.favourable is None:
        yield "For the adverse-impact ratio, name the decision that people want as --favourable."


def _doubts(
    name: str, groups: Categories, table: metrics.GroupTable, decisions: Decisions
) -> Iterator[str]:
    if missing := int(groups.missing().sum()):
        yield f"The gaps by {name!r} leave out {count(missing, 'row')} with no value for it."
    if len(groups.names) < 2:
        yield f"{name!r} has a single group, so its gaps are undefined."
    absent = []
    for group, actual in zip(groups.names, table.actual, strict=True):
        if not actual.any():
            yield f"All rows of group {group!r} of {name!r} were left out, so gaps are undefined."
        elif decisions.labels is not None and not actual.all():
            lacking = listing((decisions.classes[c] for c in np.flatnonzero(actual == 0)), 3)
            absent.append(f"{group!r} has no outcome {lacking}")
    if absent:
        more = f"; and {count(len(absent) - 5, 'more group')}" if absent[5:] else ""
        yield (
            f"In {name!r}, group {'; '.join(absent[:5])}{more}. The gaps that need those rates "
            "are undefined: merge small groups, or audit more rows."
        )
