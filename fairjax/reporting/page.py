"""report.html: one file, with no script, that loads nothing and holds no single row's data."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fairjax.reporting import columns, html, remarks, svg, tables, tradeoffs, training
from fairjax.reporting.folders import readable
from fairjax.reporting.markup import Markup, element
from fairjax.reporting.merge import Merged
from fairjax.reporting.settings import by_data
from fairjax.reporting.summary import Row, Series, by_attribute


class Page(NamedTuple):
    html: str
    plots: dict[str, str]  # Each figure's SVG, by a name for its file.


def render(merged: Merged, metrics: Sequence[str] | None = None) -> Page:
    writer = _Writer(merged.rows, metrics or columns.default(merged.rows))
    # A work directory's own page does not name it, as the directory may move.
    title = "fairjax report" + f": {', '.join(merged.sources)}" * (len(merged.sources) > 1)
    footer = element("footer", *(element("p", f"Made with {one}.") for one in merged.versions))
    return Page(html.document(title, [*_overview(merged), *writer.results(), footer]), writer.plots)


def _overview(merged: Merged) -> Iterator[Markup]:
    finished = remarks.count(len({row["folder"] for row in merged.rows}), "finished run")
    yield element("p", f"{finished}." + " No planned run is missing." * (not merged.missing))
    why = "Missing runs: planned, but failed, interrupted or still training"
    yield from html.warnings(why, merged.missing)
    yield from html.warnings("Merging", merged.remarks)


class _Writer:
    """Writes the results, and keeps the plots that it drew."""

    def __init__(self, rows: Sequence[Row], metrics: Sequence[str]) -> None:
        self._rows, self._metrics = rows, metrics
        self._styles = tradeoffs.styles_of(_all_series(rows))
        self.plots: dict[str, str] = {}

    def results(self) -> Iterator[Markup]:
        if not self._rows:
            return
        yield element("p", " ".join(tables.legend(self._rows, self._metrics)))
        access = tables.access(self._rows)
        yield html.folded(
            access.title, [html.draw_table(access)], len(access.lines) <= html.LONGEST_OPEN
        )
        settings = by_data(self._rows)
        if len(settings) == 1:
            yield from self._data_setting("", self._rows)
            return
        for table in tables.means_over_data(self._rows, self._metrics):
            yield from (element("h2", table.title), html.draw_table(table))
        yield element("h2", "Each data setting")
        # A browser lays out nothing that is folded, which keeps a large sweep quick.
        for name, rows in settings.items():
            number = len(remarks.notices(rows))
            title = f"{name} ({remarks.count(number, 'notice')})" if number else name
            yield html.folded(title, self._data_setting(name, rows), len(settings) <= 2, "setting")

    def _data_setting(self, name: str, rows: Sequence[Row]) -> Iterator[Markup]:
        yield element("p", _describe_data(rows[0]))
        yield from html.warnings("Notices", remarks.notices(rows))
        for attribute, all_series in by_attribute(rows).items():
            table = tables.comparison(all_series, self._metrics, one_data=True)
            yield from (element("h2", table.title), html.draw_table(table))
            if attribute:
                yield from self._fairness(all_series, [name, attribute])
        if figures := list(training.curves(_all_series(rows))):
            yield element("h2", "Training")
            yield from (self._figure(figure, [name]) for figure in figures)

    def _fairness(self, all_series: Sequence[Series], where: Sequence[str]) -> Iterator[Markup]:
        overview = tradeoffs.utility_against_gap(all_series, self._metrics, self._styles)
        yield self._figure(overview, where)
        rates = tables.group_rates(all_series)
        note = element("p", "In brackets are the test rows behind each rate, as a mean over seeds.")
        yield html.folded(
            rates.title, [html.draw_table(rates), note], len(rates.lines) <= html.LONGEST_OPEN
        )
        if (shares := tables.calibration(all_series)).lines:
            note = element("p", "The predicted rate is the mean of the recalibrated probabilities.")
            yield html.folded(shares.title, [html.draw_table(shares), note], False)
        for figure in training.group_weights(all_series):
            yield self._figure(figure, where)
        for figure in tradeoffs.iffair_panels(all_series, self._styles):
            yield self._figure(figure, where)

    def _figure(self, figure: svg.Figure, where: Sequence[str]) -> Markup:
        drawn = svg.draw(figure)
        plain = re.compile(r"[a-z0-9_.=,]{1,60}")
        parts = (part if plain.fullmatch(part) else readable(part) for part in where if part)
        self.plots["-".join([figure.name, *parts]) + ".svg"] = drawn
        return html.captioned(figure, drawn)


def _all_series(rows: Sequence[Row]) -> list[Series]:
    return [series for found in by_attribute(rows).values() for series in found]


def _describe_data(row: Row) -> str:
    label = f", predicting {row['data']['label']}" if row["data"].get("label") else ""
    sizes = f"{row['n_train']:,} training and {row['n_test']:,} test rows"
    return f"Data: {row['data'].get('name')}{label}; {sizes} on seed {row['seed']}."
