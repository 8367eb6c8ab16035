"""An audit as people read it: in the terminal, and as one page that loads nothing."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from fairjax import __version__
from fairjax.auditing.limits import Verdict
from fairjax.auditing.measures import RATIO, Audit, Comparison
from fairjax.reporting import html, remarks, svg
from fairjax.reporting.markup import Markup, element, one_line
from fairjax.reporting.tables import Line, Summary, Table

GENERATOR = "fairjax audit"

_MEANINGS = {
    "dp_gap": "selection rate",
    "tpr_gap": "true positive rate",
    "fpr_gap": "false positive rate",
    "error_gap": "error rate",
    "eo_max": "equalized odds, largest",
    "eo_sum": "equalized odds, sum",
    "eo_mean": "equalized odds, mean",
    RATIO: "adverse-impact ratio",
}
_RATES = {
    "selection_rate": "selection rate",
    "tpr": "tpr",
    "fpr": "fpr",
    "error_rate": "error rate",
}
_MOST_PLOTTED = 120


def summarize(result: Audit, verdicts: Sequence[Verdict] = (), strict: bool = False) -> Summary:
    tables = []
    for name, found in result.attributes.items():
        tables += [_groups(result, name, found), *_disparities(result, name, found)]
    tables += [_limits(verdicts, strict)] if verdicts else []
    return Summary(tables, [*_overall(result), *_legend(result)])


def to_html(result: Audit, verdicts: Sequence[Verdict] = (), strict: bool = False) -> str:
    """The page, which needs no other file and runs no script."""
    parts = [element("p", text) for text in (result.description, *_overall(result))]
    parts += html.warnings("Notices", result.notices)
    if verdicts:
        parts += _section(_limits(verdicts, strict))
    for name, found in result.attributes.items():
        parts += _section(_groups(result, name, found))
        if len(_shown(result, found)) <= _MOST_PLOTTED:
            figure = _figure(result, found)
            parts.append(html.captioned(figure, svg.draw(figure)))
        for table in _disparities(result, name, found):
            parts += _section(table, "h3")
    notes = (*_legend(result), f"Made with fairjax {__version__}.")
    footer = element("footer", *(element("p", note) for note in notes))
    return html.document(GENERATOR, [*parts, footer], GENERATOR)


def _section(table: Table, heading: str = "h2") -> list[Markup]:
    return [element(heading, table.title), html.draw_table(table)]


def _shown(result: Audit, found: Comparison) -> list[dict[str, Any]]:
    """The rows of the classes that the gaps are about."""
    return [row for row in found.groups if result.positive in (None, row["class"])]


def _rate_names(result: Audit) -> list[str]:
    return list(_RATES)[: None if result.has_outcomes else 1]


def _groups(result: Audit, name: str, found: Comparison) -> Table:
    rates, lines = _rate_names(result), []
    for row in _shown(result, found):
        size, actual, chosen, correct = (
            row[f"n_{kind}"] for kind in ("group", "actual", "predicted", "correct")
        )
        wrong = round(row["error_rate"] * size) if result.has_outcomes and size else 0
        counts = (
            (chosen, size),
            (correct, actual),
            (chosen - correct, size - actual),
            (wrong, size),
        )
        cells = [_counted(*pair) for pair in counts[: len(rates)]]
        lines.append(Line([one_line(row["group"]), one_line(row["class"]), *cells]))
    header = ["group", "class", *(_RATES[rate] for rate in rates)]
    return Table(one_line(f"By {name}"), header, lines, 2)


def _disparities(result: Audit, name: str, found: Comparison) -> Iterator[Table]:
    if result.favourable is not None:
        lines = [
            Line(
                [one_line(r["group"]), _counted(r["n_predicted"], r["n_group"]), _percent(r[RATIO])]
            )
            for r in found.groups
            if r["class"] == result.favourable
        ]
        header = ["group", f"decision {result.favourable!r}", "of the highest"]
        yield Table(one_line(f"Favourable decisions by {name}"), header, lines, 1)
    yield _gaps(result, name, found)


def _gaps(result: Audit, name: str, found: Comparison) -> Table:
    names = [gap for gap in _MEANINGS if gap != RATIO] if result.has_outcomes else ["dp_gap"]
    lines = []
    for metric in names + [RATIO] * (result.favourable is not None):
        value, low, high = found.disparities[metric]
        cells = ["", ""]
        if not math.isnan(value):
            floor = _percent(found.floors[metric]) if metric in found.floors else ""
            cells = [f"{_percent(low)} to {_percent(high)}", floor]
        lines.append(Line([metric, _MEANINGS[metric], _percent(value), *cells]))
    header = ["metric", "meaning", "value", f"{_level(result)} interval", "floor"]
    return Table(one_line(f"Gaps by {name}"), header, lines, 2)


def _limits(verdicts: Sequence[Verdict], strict: bool) -> Table:
    lines = []
    for attribute, metric, limit, value, passed in verdicts:
        bound = f"at {'least' if metric == RATIO else 'most'} {100 * limit:g}"
        verdict = "passed" if passed else "FAILED"
        lines.append(Line([one_line(attribute), metric, verdict, _percent(value, 2), bound]))
    header = ["attribute", "metric", "verdict", "worse end" if strict else "value", "limit"]
    failed = sum(not verdict.passed for verdict in verdicts)
    title = f"Limits: {failed} of {len(verdicts)} failed" if failed else "Limits: all passed"
    return Table(title, header, lines, 3)


def _figure(result: Audit, found: Comparison) -> svg.Figure:
    rows = _shown(result, found)
    groups = list(dict.fromkeys(row["group"] for row in rows))
    classes = list(dict.fromkeys(row["class"] for row in rows))

    def point(row: Mapping[str, Any], rate: str) -> svg.Point:
        value, low, high = (row[rate + end] for end in ("", "_low", "_high"))
        # Classes stand side by side within their group's line.
        y = groups.index(row["group"]) + (classes.index(row["class"]) + 1) / (len(classes) + 1)
        note = f"{row['group']}: {_percent(value)} ({_percent(low)} to {_percent(high)})"
        return svg.Point(100 * value, y - 0.5, note=note, x_span=(100 * low, 100 * high))

    def panel(rate: str) -> svg.Panel:
        traces = [
            svg.Trace(f"class {name}", style, [point(r, rate) for r in rows if r["class"] == name])
            for style, name in enumerate(classes)
        ]
        return svg.Panel(_RATES[rate], "percent", "", traces, categories=groups)

    panels = [panel(rate) for rate in _rate_names(result)]
    caption = f"Each bar is the exact {_level(result)} interval of one rate."
    size = (220 if result.has_outcomes else 440, 70 + 12 * (len(rows) + len(groups)))
    return svg.Figure("rates", "Rates by group", caption, panels, len(panels), size)


def _overall(result: Audit) -> Iterator[str]:
    if result.has_outcomes:
        found = next(iter(result.attributes.values())).utilities
        names = [name for name in ("accuracy", "f1", "auc") if not math.isnan(found[name])]
        yield f"Over all rows: {', '.join(f'{n} {_percent(found[n])}' for n in names)}."


def _legend(result: Audit) -> Iterator[str]:
    how = result.resampling
    yield "In percent, with counts of rows in brackets. A gap is the highest rate minus the lowest."
    if result.positive is None:
        yield "Each class is taken against the rest, and the largest gap is shown."
    if result.favourable is not None:
        yield f"The ratio is the lowest rate of {result.favourable!r} over the highest."
    yield remarks.FLOOR
    yield f"Intervals are from {how.resamples:,} resamples, with seed {how.seed}."


def _level(result: Audit) -> str:
    return f"{100 * result.resampling.confidence:g}%"


def _counted(hits: int, trials: int) -> str:
    return f"{_percent(hits / trials if trials else math.nan)} ({hits:,}/{trials:,})"


def _percent(value: float, digits: int = 1) -> str:
    return "undefined" if math.isnan(value) else f"{100 * value:.{digits}f}"
