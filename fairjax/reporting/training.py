"""Figures of what training did: losses and weights by epoch, and weights by group."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from fairjax.reporting import logs
from fairjax.reporting.records import Measurement
from fairjax.reporting.summary import Estimate, Series
from fairjax.reporting.svg import Figure, Panel, Point, Trace
from fairjax.reporting.tradeoffs import curve_name

_MOST_EPOCHS = 120  # More would not show in a panel.
_LOSSES = {"misclassified": "loss_wrong", "correct": "loss_correct", "all rows": "train_loss"}
_WEIGHTS = {"misclassified": "weight_wrong", "correct": "weight_correct"}
_STYLES = {"misclassified": 1, "correct": 0, "all rows": None, "majority": 0, "minority": 1}


def curves(all_series: Sequence[Series]) -> Iterator[Figure]:
    """For the series of all attributes on one data setting."""
    found = _distinct_logs(all_series)
    losses = [_by_epoch(name, steps, "mean loss", _LOSSES) for name, steps in found.items()]
    if losses:
        caption = (
            "The unweighted loss of the rows that each epoch's training steps got wrong and right, "
            "as a mean over seeds. A search shows the fit that it starts from. Methods without "
            "epochs are left out."
        )
        yield Figure("losses", "Losses in training", caption, losses, 4)
    weights = [_by_epoch(name, steps, "mean weight", _WEIGHTS) for name, steps in found.items()]
    if weights := list(filter(_departs_from_one, weights)):
        caption = "The mean weight of the same rows. Methods that leave it at 1 are left out."
        yield Figure("weights", "Weights in training", caption, weights, 4)


def majority_and_minority(
    measured: Measurement, classes: Sequence[int]
) -> tuple[float | None, float | None]:
    """The mean weight of the rows in each class's largest group, and of its other rows."""
    counts = np.array(measured.train_counts)[:, classes]
    totals = counts * np.nan_to_num(np.array(measured.train_weights, float))[:, classes]
    largest = counts == counts.max(axis=0)

    def mean(cells: np.ndarray) -> float | None:
        return float(totals[cells].sum() / counts[cells].sum()) if counts[cells].any() else None

    return mean(largest), mean(~largest)


def group_weights(all_series: Sequence[Series]) -> Iterator[Figure]:
    """For one attribute on one data setting. Nothing, if no method weights rows."""
    weighted = {
        series.name: found
        for series in all_series
        if (found := [r["measured"] for r in series.rows.values() if r["measured"].train_counts])
    }
    if not weighted:
        return
    classes = all_series[0].first["classes"]
    subsets = {"all classes": list(range(len(classes)))}
    if len(classes) == 2:
        subsets |= {f"class {name}": [code] for code, name in enumerate(classes)}
    panels = []
    for title, codes in subsets.items():
        traces = [Trace(side, _STYLES[side], []) for side in ("majority", "minority")]
        for line, (name, seeds) in enumerate(weighted.items()):
            sides = zip(*(majority_and_minority(one, codes) for one in seeds), strict=True)
            for trace, values, shift in zip(traces, sides, (-0.14, 0.14), strict=True):
                mean, error, _ = Estimate.of(values)
                note = f"{name}, {trace.name}: {mean:.3f}"
                trace.points.append(Point(mean, line + shift, error, note=note))
        panels.append(Panel(title, "mean weight", "", traces, categories=list(weighted)))
    caption = (
        "The final weights of the training rows, scaled to a mean of 1. Within each class, the "
        "majority is the largest group and the minority is the rest. Bars are one standard error."
    )
    size = (280 if len(panels) > 1 else 440, 70 + 26 * len(weighted))
    yield Figure("group-weights", "Majority against minority weights", caption, panels, 3, size)


def _distinct_logs(all_series: Sequence[Series]) -> dict[str, logs.Steps]:
    """One run is measured on every attribute, and a search's runs all start from one fit."""
    distinct: list[tuple[Series, logs.Steps]] = []
    for series in {series.first["folder"]: series for series in all_series}.values():
        steps = logs.epochs(series)
        same_curve = (known for other, known in distinct if curve_name(other) == curve_name(series))
        if steps and steps not in same_curve:
            distinct.append((series, steps))
    curve_logs = Counter(curve_name(series) for series, _ in distinct)
    return {
        curve_name(series)
        if curve_logs[curve_name(series)] == 1
        else f"{series.name} by {series.first['attribute']}": steps
        for series, steps in distinct
    }


def _by_epoch(title: str, steps: logs.Steps, y_label: str, columns: Mapping[str, str]) -> Panel:
    stride = math.ceil(len(steps) / _MOST_EPOCHS)
    shown = sorted({*list(steps)[::stride], max(steps)})
    traces = []
    for name, column in columns.items():
        means = (Estimate.of(line.get(column) for line in steps[epoch]).mean for epoch in shown)
        points = [Point(int(epoch), mean) for epoch, mean in zip(shown, means, strict=True)]
        traces.append(Trace(name, _STYLES[name], points, markers=False))
    return Panel(title, "epoch", y_label, traces)


def _departs_from_one(panel: Panel) -> bool:
    return any(abs(point.y - 1) > 1e-4 for trace in panel.traces for point in trace.points)
