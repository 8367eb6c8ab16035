"""The tables of a report, as plain text that the terminal, Markdown, LaTeX and HTML all show."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fairjax.metrics import GroupTable
from fairjax.reporting import columns, remarks
from fairjax.reporting.settings import by_data
from fairjax.reporting.summary import BySeed, Estimate, Row, Series, baseline_of, by_attribute

_ERM_GAPS = (10, 20)  # In points of eo_mean, as in Table 3 of the dynamic reweighting paper.


class Line(NamedTuple):
    cells: list[str]
    minor: bool = False  # It qualifies the line above.


class Table(NamedTuple):
    title: str
    header: list[str]
    lines: list[Line]
    text_columns: int  # The columns after these hold numbers.


class Summary(NamedTuple):
    tables: list[Table]
    notes: list[str]


def summarize(rows: Sequence[Row], metrics: Sequence[str]) -> Summary:
    """A table for each attribute, the means over data settings, and how to read them."""
    tables = [comparison(found, metrics) for found in by_attribute(rows).values()]
    tables += means_over_data(rows, metrics)
    notes = [*legend(rows, metrics), *remarks.access(rows), *remarks.changes(rows)]
    return Summary(tables, notes)


def legend(rows: Sequence[Row], metrics: Sequence[str]) -> Iterator[str]:
    """How to read the tables of these rows."""
    seeds = [len(series.rows) for found in by_attribute(rows).values() for series in found]
    span = f"{min(seeds)} to " * (min(seeds) < max(seeds)) + remarks.count(max(seeds), "seed")
    yield f"Test rows, in percent: mean ± standard error over {span}."
    if any(row["attribute"] for row in rows) and {*metrics} & {*columns.FLOORS}:
        yield remarks.FLOOR
    if any(row.get("unweighted") for row in rows):
        yield "Unweighted is where a search began: ERM, with its head fitted to convergence."
    if len(by_data(rows)) > 1:
        bounds = " and ".join(map(str, _ERM_GAPS))
        yield (
            "A mean over data settings counts each once. The means over those where ERM's eo_mean "
            f"reaches {bounds} are given if there are any."
        )


def comparison(
    all_series: Sequence[Series], metrics: Sequence[str], one_data: bool = False
) -> Table:
    """A line for each series of one attribute. With `one_data`, settings leave the data out."""
    attribute = all_series[0].first["attribute"]
    has_sweep = any(series.first["point"] for series in all_series)

    def setting(series: Series) -> str:
        return series.first["setting"] if has_sweep and not one_data else series.variant

    entries = []
    for series in all_series:
        baseline = baseline_of(series, all_series)
        against = (baseline.first["method"], setting(baseline)) if baseline else None
        entries.append(
            _Entry((series.first["method"], setting(series)), against, [(series, baseline)])
        )
    return _compare(_heading(attribute), attribute, entries, metrics, settings=1)


def means_over_data(rows: Sequence[Row], metrics: Sequence[str]) -> list[Table]:
    """Each method's mean over all data settings, and over those where ERM is most unfair."""
    settings = defaultdict(list)
    for found in by_data(rows).values():
        for attribute, all_series in by_attribute(found).items():
            settings[attribute].append(all_series)
    tables = []
    for attribute, every in settings.items():
        if len(every) < 2:
            continue
        subsets = {f"all {len(every)} data settings": every}
        for least in _ERM_GAPS:
            if some := [one for one in every if round(100 * _erm_gap(one), 9) >= least]:
                number = remarks.count(len(some), "data setting")
                subsets[f"the {number} where ERM's eo_mean is at least {least}"] = some
        for name, some in subsets.items():
            title = f"{_heading(attribute)}: mean over {name}"
            tables.append(_compare(title, attribute, _pooled(some), metrics, len(some)))
    return tables


def access(rows: Sequence[Row]) -> Table:
    found = dict.fromkeys((row["method"], remarks.allowed(row), row["selection"]) for row in rows)
    header = ["method", "used", "selection rule"]
    return Table("What each method was allowed to see", header, [Line([*one]) for one in found], 3)


def group_rates(all_series: Sequence[Series]) -> Table:
    """Of two classes, only the positive one. Counts are means over seeds, like the rates."""
    classes = all_series[0].first["classes"]
    shown = range(len(classes)) if len(classes) > 2 else [1]
    lines = []
    for series in all_series:
        counts = [GroupTable(*np.array(row["measured"].counts)) for row in series.rows.values()]
        rates = np.array(  # By seed, rate, hits or trials, group and class.
            [
                np.broadcast_arrays(
                    *t.selection_rate, *t.recall, *t.false_positive_rate, *t.error_rate
                )
                for t in counts
            ]
        ).reshape(len(counts), 4, 2, -1, len(classes))
        for g, group in enumerate(series.first["measured"].groups):
            for c in shown:
                cells = [_rate(*rates[:, rate, :, g, c].T.tolist()) for rate in range(4)]
                lines.append(Line([series.name, group, classes[c], *cells]))
    header = ["method", "group", "class", "selection rate", "tpr", "fpr", "error rate"]
    return Table("Rates by group", header, lines, 3)


def calibration(all_series: Sequence[Series]) -> Table:
    """Of two classes, only the positive one."""
    classes = all_series[0].first["classes"]
    lines = []
    for series in all_series:
        seeds = [row["measured"] for row in series.rows.values()]
        if not all(one.expected for one in seeds):
            continue
        brier = _cell([series.values("brier")], len(seeds), 1)
        for g, group in enumerate(seeds[0].groups):
            sizes = [sum(one.counts[0][g]) for one in seeds]
            for c in range(len(classes)) if len(classes) > 2 else [1]:
                observed = _rate([one.counts[0][g][c] for one in seeds], sizes)
                predicted = _rate([one.expected[g][c] for one in seeds], sizes)
                lines.append(Line([series.name, group, classes[c], observed, predicted, brier]))
    header = ["method", "group", "class", "observed rate", "predicted rate", "brier, all rows"]
    return Table("Probabilities by group", header, lines, 3)


class _Entry(NamedTuple):
    name: tuple[str, str]  # The method and the setting.
    against: tuple[str, str] | None  # The same of its baseline.
    pairs: list[tuple[Series, Series | None]]  # With its baseline, for each data setting.


def _heading(attribute: str | None) -> str:
    return f"By {attribute}" if attribute else "No sensitive attribute"


def _erm_gap(all_series: Sequence[Series]) -> float:
    erms = (series for series in all_series if series.first["name"] == "erm")
    return next((series.estimate("eo_mean").mean for series in erms), math.nan)


def _pooled(settings: Sequence[Sequence[Series]]) -> list[_Entry]:
    pairs = defaultdict(list)
    for all_series in settings:
        # A swept option that leaves the data as it was gives two series on one setting.
        for name, series in {(s.first["method"], s.variant): s for s in all_series}.items():
            pairs[name].append((series, baseline_of(series, all_series)))
    entries = []
    for name, found in pairs.items():
        baselines = {(one.first["method"], one.variant) for _, one in found if one}
        entries.append(_Entry(name, baselines.pop() if len(baselines) == 1 else None, found))
    return entries


def _compare(
    title: str,
    attribute: str | None,
    entries: Sequence[_Entry],
    metrics: Sequence[str],
    settings: int,
) -> Table:
    metrics = metrics if attribute else columns.without_groups(metrics)
    names = 2 if any(entry.name[1] for entry in entries) else 1
    lines = []
    for name, against, pairs in entries:
        seeds = max(len(series.rows) for series, _ in pairs)
        cells = []
        for metric in metrics:
            values = [series.values(metric) for series, _ in pairs]
            is_floor = metric in columns.FLOORS
            cells.append(_floor(values) if is_floor else _cell(values, seeds, settings))
        lines.append(Line([*name[:names], *cells]))
        if against:
            cells = [
                ""
                if metric in columns.FLOORS
                else _cell([a.changes(b, metric) for a, b in pairs if b], seeds, settings, "+")
                for metric in metrics
            ]
            lines.append(Line([f"vs {against[0]}", *against[1:names], *cells], minor=True))
    return Table(title, [*["method", "setting"][:names], *columns.titles(metrics)], lines, names)


def _cell(values: Sequence[BySeed], seeds: int, settings: int, sign: str = "") -> str:
    """A mean that rests on fewer seeds or settings than it should says so."""
    estimate = Estimate.across(values)
    if not estimate.seeds:
        return "undefined"
    error = "" if math.isnan(estimate.error) else f" ± {100 * estimate.error:.1f}"
    text = f"{100 * estimate.mean:{sign}.1f}{error}"
    defined = sum(any(value is not None for value in one.values()) for one in values)
    if defined < settings:
        text += f" ({defined} of {settings} settings)"
    return text + (f" ({estimate.seeds} of {seeds} seeds)" if estimate.seeds < seeds else "")


def _floor(values: Sequence[BySeed]) -> str:
    mean = Estimate.across(values).mean
    return "" if math.isnan(mean) else f"{100 * mean:.1f}"


def _rate(hits: Sequence[int], trials: Sequence[int]) -> str:
    rates = [a / b if b else None for a, b in zip(hits, trials, strict=True)]
    means = map(statistics.fmean, (hits, trials))
    counts = [f"{mean:,.0f}" if mean >= 10 else f"{mean:.2g}" for mean in means]
    return f"{_cell([dict(enumerate(rates))], len(rates), 1)} ({'/'.join(counts)})"
