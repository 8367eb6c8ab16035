"""Figures of utility against gap, each for one attribute on one data setting."""

import itertools
import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from fairjax.reporting import columns, logs
from fairjax.reporting.settings import describe
from fairjax.reporting.summary import Estimate, Row, Series, baseline_of
from fairjax.reporting.svg import Figure, Panel, Point, Trace

_KNOBS = ("lambda_f", "weight")  # What IFFair trades utility for fairness with.
_GAPS = ("dp_gap", "fpr_gap", "eo_mean", "error_gap")
_START = "unweighted"
_CROWD = 10

Styles = Mapping[str, int]  # By the name of a curve, so that it looks the same in every figure.


class _Stop(NamedTuple):
    """A point of a curve, before its axes are chosen."""

    name: str
    seeds: Sequence[Row]

    def point(self, gap: str, utility: str) -> Point:
        x, y = (Estimate.of(seed.get(metric) for seed in self.seeds) for metric in (gap, utility))
        note = f"{self.name}: {gap} {100 * x.mean:.1f}, {utility} {100 * y.mean:.1f}"
        return Point(100 * x.mean, 100 * y.mean, 100 * x.error, 100 * y.error, note)


def curve_name(series: Series) -> str:
    """Series that differ only in IFFair's knob share a name, and form one curve."""
    point, knob = series.first["point"], _swept_knob(series)
    rest = {key: value for key, value in point.items() if key != knob and key[:5] != "data."}
    return f"{series.first['method']} {describe(rest)}".rstrip()


def styles_of(all_series: Sequence[Series]) -> Styles:
    names = dict.fromkeys([*map(curve_name, all_series), _START])
    return {name: number for number, name in enumerate(names)}


def frontier(points: Sequence[Point]) -> list[Point]:
    """The points that no other beats in both gap (x) and utility (y), by rising gap."""
    best: list[Point] = []
    for point in sorted(filter(_is_defined, points), key=lambda point: (point.x, -point.y)):
        if not best or point.y > best[-1].y:
            best.append(point)
    return best


def utility_against_gap(
    all_series: Sequence[Series], metrics: Sequence[str], styles: Styles
) -> Figure:
    gap, utility = columns.axes(metrics)
    panel = _panel(_test_curves(all_series), None, gap, utility, styles)
    best = frontier([point for trace in panel.traces for point in trace.points])
    line = [Trace("frontier", None, best, markers=False)] if len(best) > 1 else []
    caption = (
        "Test rows. Bars are one standard error over seeds. Up and to the left is better, and the "
        "frontier joins the means that no other beats on both axes."
    )
    panel = panel._replace(traces=[*line, *panel.traces], labelled=True)
    crowded = len(panel.traces) >= _CROWD
    panels = [panel, *(_close_up(panel) if crowded else [])]
    size = (960, 440) if crowded else (640, 360)
    return Figure("frontier", f"{utility} against {gap}", caption, panels, size=size)


def _close_up(panel: Panel) -> Iterator[Panel]:
    """One collapsed model would leave all the others in a corner. Yields nothing without one."""
    methods = [trace for trace in panel.traces if trace.style is not None]
    utilities = [point.y for trace in methods for point in filter(_is_defined, trace.points)]
    if len(utilities) < 2:
        return
    lower, _, upper = statistics.quantiles(utilities)
    fence = lower - max(3 * (upper - lower), 3)  # Tukey's far outliers, by 3 points or more.
    if min(utilities) < fence:
        kept = [t._replace(points=[p for p in t.points if p.y >= fence]) for t in panel.traces]
        yield panel._replace(title=f"Close-up: the means above {fence:.1f}", traces=kept)


def iffair_panels(all_series: Sequence[Series], styles: Styles) -> Iterator[Figure]:
    """Figure 1 of the IFFair paper, on test rows and on validation rows. Needs an IFFair run."""
    searches = list(filter(_is_iffair, all_series))
    if not searches:
        return
    shading = (
        "The lines cross at the unweighted model, and the shaded corner beats it on both axes."
    )
    curves = _test_curves(all_series)
    if start := baseline_of(searches[0], all_series):
        curves[_START] = [_Stop(_START, list(start.rows.values()))]
    if any(map(_swept_knob, searches)):
        how = (
            "A curve joins the models selected at each swept value of lambda_f or weight. Where a "
            "search refused that value, it selected the unweighted model."
        )
    else:
        how = "Each method is its selected model; sweep lambda_f to draw IFFair as a curve."
    yield _twelve("test", f"{how} {shading}", curves, styles)

    if curves := _validation_curves(searches):
        curves[_START] = [_Stop(_START, list(map(_as_metrics, logs.search_start(searches[0]))))]
        how = (
            "The candidates of each search along lambda_f or weight, at each seed's own lambda_u. "
            "The search chose on these rows, so do not compare them with test rows."
        )
        yield _twelve("validation", f"{how} {shading}", curves, styles)


def _twelve(rows: str, caption: str, curves: dict[str, list[_Stop]], styles: Styles) -> Figure:
    start = curves[_START][0] if _START in curves else None
    panels = [
        _panel(curves, start, gap, utility, styles)._replace(title=f"{rows} rows")
        for utility, gap in itertools.product(columns.OVERALL, _GAPS)
    ]
    return Figure(f"tradeoffs-{rows}", f"IFFair's trade-offs on {rows} rows", caption, panels, 4)


def _panel(
    curves: dict[str, list[_Stop]], start: _Stop | None, gap: str, utility: str, styles: Styles
) -> Panel:
    traces = [
        Trace(name, styles[name], [stop.point(gap, utility) for stop in stops])
        for name, stops in curves.items()
    ]
    reference = start.point(gap, utility) if start else None
    return Panel("", f"{gap} (%)", f"{utility} (%)", traces, reference)


def _test_curves(all_series: Sequence[Series]) -> dict[str, list[_Stop]]:
    curves: dict[str, list[Series]] = defaultdict(list)
    for series in all_series:
        curves[curve_name(series)].append(series)
    return {
        name: [
            _Stop(series.name, list(series.rows.values()))
            for series in sorted(found, key=lambda s: s.first["point"].get(_swept_knob(s), 0))
        ]
        for name, found in curves.items()
    }


def _validation_curves(searches: Sequence[Series]) -> dict[str, list[_Stop]]:
    stops: dict[str, dict[float, _Stop]] = defaultdict(dict)
    for series in searches:
        name = curve_name(series)
        for knob in _KNOBS:
            if path := logs.search_path(series, knob):
                for knot, lines in path.items():
                    stops[name][knot] = _Stop(f"{name} {knob}={knot:g}", [*map(_as_metrics, lines)])
                break
    return {name: [found[knot] for knot in sorted(found)] for name, found in stops.items()}


def _as_metrics(line: logs.Line) -> Row:
    """A search keeps its gaps' signs."""
    sizes = {gap: abs(line[gap]) for gap in _GAPS if gap in line}
    return line | sizes | {"accuracy": line["validation_accuracy"]}


def _is_iffair(series: Series) -> bool:
    return series.first["name"] in ("iffair_uniform", "iffair_diverse")


def _swept_knob(series: Series) -> str | None:
    point = series.first["point"] if _is_iffair(series) else {}
    return next((knob for knob in _KNOBS if isinstance(point.get(knob), int | float)), None)


def _is_defined(point: Point) -> bool:
    return math.isfinite(point.x + point.y)
