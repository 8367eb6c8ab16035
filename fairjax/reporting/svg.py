"""Draws figures as SVG that stands alone. Importing a plotting library takes longer than this."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fairjax.reporting.markup import Markup, element

_COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00"),
    *("#56b4e9", "#6f4c9b", "#8c564b", "#7f8f1f"),
)
_SHAPES = (  # Paths that start at a point's centre.
    "m-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
    "m-3.6-3.6h7.2v7.2h-7.2z",
    "m0-5l4.8 8.4h-9.6z",
    "m0-5.2l5.2 5.2l-5.2 5.2l-5.2-5.2z",
    "m0 5l4.8-8.4h-9.6z",
)
_INK, _GREY, _GRID, _GOOD = "#222", "#666", "#e6e6e6", "#fdf6d8"
_LETTER = 6.3  # The mean width of a character, in pixels.
_LEFT, _RIGHT, _TOP, _BOTTOM = 54, 14, 24, 40


class Point(NamedTuple):
    x: float
    y: float
    x_error: float = math.nan
    y_error: float = math.nan
    note: str = ""  # Shown under the pointer.
    x_span: tuple[float, float] | None = None  # For a bar that is not centred on the point.

    @property
    def x_ends(self) -> tuple[float, ...]:
        return self.x_span or _ends(self.x, self.x_error)


class Trace(NamedTuple):
    name: str
    style: int | None  # Picks the colour and the shape. None is a dashed grey line.
    points: list[Point]  # Several are joined by a line, unless the panel has `categories`.
    markers: bool = True


class Panel(NamedTuple):
    title: str
    x_label: str
    y_label: str
    traces: list[Trace]
    reference: Point | None = None  # Lines cross here, and its upper left is shaded.
    categories: Sequence[str] = ()  # Names for y = 0, 1, ..., from the top.
    labelled: bool = False  # Names stand beside their points, where there is room.


class Figure(NamedTuple):
    name: str  # For its file.
    title: str
    caption: str
    panels: list[Panel]
    columns: int = 1
    size: tuple[int, int] = (260, 200)  # Of a panel.


class _Scale(NamedTuple):
    low: float
    high: float
    start: float  # In pixels, as is `end`.
    end: float

    @classmethod
    def around(cls, values: Sequence[float], start: float, end: float) -> _Scale:
        low, high = min(values, default=0), max(values, default=1)
        flat = high - low <= 1e-6 * max(abs(high), 1e-6)
        margin = (abs(high) * 0.1 or 1) if flat else (high - low) * 0.06
        return cls(low - margin, high + margin, start, end)

    def __call__(self, value: float) -> float:
        return self.start + (value - self.low) / (self.high - self.low) * (self.end - self.start)

    def ticks(self, spacing: float, least: float = 0) -> list[tuple[float, str]]:
        """Round values, about `spacing` pixels apart, and at least `least` in value."""
        rough = max((self.high - self.low) * spacing / abs(self.end - self.start), least)
        power = 10 ** math.floor(math.log10(rough))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
        numbers = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        return [(number * step, f"{number * step:g}") for number in numbers]


def draw(figure: Figure) -> Markup:
    columns, (width, height) = min(figure.columns, len(figure.panels)), figure.size
    # The names of categories stand once, to the left of the first column.
    names = [_shorten(name, 32) for name in figure.panels[0].categories]
    indent = round(max(map(len, names), default=0) * _LETTER)
    parts = []
    for number, panel in enumerate(figure.panels):
        row, column = divmod(number, columns)
        panel = panel._replace(categories=[""] * len(names) if column else names)
        place = f"translate({indent + column * width} {row * height})"
        parts.append(element("g", *_panel(panel, width, height), transform=place))
    full_width = max(indent + columns * width, 480)
    top = math.ceil(len(figure.panels) / columns) * height
    legend, bottom = _legend(figure, full_width, top)
    return element(
        "svg",
        element("rect", width="100%", height="100%", fill="#fff"),
        *parts,
        *legend,
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"0 0 {full_width} {bottom}",
        width=full_width,
        height=bottom,
        role="img",
        aria_label=figure.title,
        font_family="Helvetica, Arial, sans-serif",
        font_size=11.5,
        fill=_INK,
    )


def _panel(panel: Panel, width: int, height: int) -> Iterator[Markup]:
    traces = [
        trace._replace(points=[p for p in trace.points if math.isfinite(p.x + p.y)])
        for trace in panel.traces
    ]
    points = [point for trace in traces for point in trace.points]
    names, right, bottom = panel.categories, width - _RIGHT, height - _BOTTOM
    y_ticks: Sequence[tuple[float, str]]
    if names:
        y = _Scale(-0.5, len(names) - 0.5, _TOP, bottom)
        y_ticks, left = list(enumerate(names)), _RIGHT
    else:
        y = _Scale.around([end for p in points for end in _ends(p.y, p.y_error)], bottom, _TOP)
        y_ticks = y.ticks(24)
        left = max([_LEFT, *(26 + round(len(text) * _LETTER) for _, text in y_ticks)])
    x = _Scale.around([end for p in points for end in p.x_ends], left, right)

    title = _shorten(panel.title, int((width - 20) / _LETTER / 1.05))
    start = max(min(left, width - 6 - len(title) * _LETTER * 1.05), 6)
    yield element("text", element("title", panel.title), title, x=start, y=16, font_weight="bold")
    if not points:
        yield element("text", "undefined", x=left, y=height / 2, fill=_GREY)
        return
    if (at := panel.reference) and math.isfinite(at.x + at.y):
        across, down = x(at.x), y(at.y)
        yield element("rect", x=left, y=_TOP, width=across - left, height=down - _TOP, fill=_GOOD)
        yield _line(f"M{across:.1f} {_TOP}V{bottom}M{left} {down:.1f}H{right}", "#aaa")
    whole = all(isinstance(point.x, int) for point in points)
    yield from _axes(panel, x, y, x.ticks(36, least=whole), y_ticks)
    # Bars go first, so that none covers a point.
    yield from (_bars(trace, x, y) for trace in traces if trace.markers)
    for trace in traces:
        yield from _marks(trace, x, y, joined=not names)
    if panel.labelled:
        yield from _labels(traces, x, y)


def _axes(
    panel: Panel,
    x: _Scale,
    y: _Scale,
    x_ticks: Sequence[tuple[float, str]],
    y_ticks: Sequence[tuple[float, str]],
) -> Iterator[Markup]:
    bottom = max(y.start, y.end)
    grid = [f"M{x(value):.1f} {_TOP}V{bottom}" for value, _ in x_ticks]
    grid += [f"M{x.start:.1f} {y(value):.1f}H{x.end}" for value, _ in y_ticks]
    yield _line("".join(grid), _GRID)
    yield _line(f"M{x.start:.1f} {_TOP}V{bottom}H{x.end}", _GREY)
    below = [element("text", text, x=x(value), y=bottom + 14) for value, text in x_ticks]
    below.append(element("text", panel.x_label, x=(x.start + x.end) / 2, y=bottom + 30))
    turn = f"translate(14 {(_TOP + bottom) / 2})rotate(-90)"
    yield element("g", *below, element("text", panel.y_label, transform=turn), text_anchor="middle")
    beside = (element("text", text, x=x.start - 5, y=y(value) + 4) for value, text in y_ticks)
    yield element("g", *beside, text_anchor="end")


def _bars(trace: Trace, x: _Scale, y: _Scale) -> Markup:
    strokes = []
    for p in trace.points:
        if len(ends := p.x_ends) > 1:
            strokes.append(f"M{x(ends[0]):.1f} {y(p.y):.1f}H{x(ends[1]):.1f}")
        if p.y_error > 0:
            strokes.append(f"M{x(p.x):.1f} {y(p.y - p.y_error):.1f}V{y(p.y + p.y_error):.1f}")
    return _line("".join(strokes), _colour(trace.style), opacity=0.5) if strokes else Markup()


def _marks(trace: Trace, x: _Scale, y: _Scale, joined: bool) -> Iterator[Markup]:
    places = [f"{x(point.x):.1f} {y(point.y):.1f}" for point in trace.points]
    if joined and len(places) > 1:
        yield _stroke("M" + "L".join(places), trace.style)
    if trace.style is not None and (trace.markers or len(places) == 1):
        for place, point in zip(places, trace.points, strict=True):
            yield _marker(place, trace.style, point.note or trace.name)


def _labels(traces: Sequence[Trace], x: _Scale, y: _Scale) -> Iterator[Markup]:
    """Each name takes the first corner of its point that covers no other name or point."""
    taken = [(x(p.x) - 4, y(p.y) - 4, 8.0, 8.0) for trace in traces for p in trace.points]
    for trace in traces:
        if trace.style is None or not trace.points:
            continue
        name, point = _shorten(trace.name, 28), trace.points[0]
        width = len(name) * _LETTER * 0.92
        for shift, drop in itertools.product((5, -5 - width), (-15, 4)):
            left, top = x(point.x) + shift, y(point.y) + drop
            inside = x.start <= left <= x.end + _RIGHT - width and top + 11 <= y.start
            if inside and not any(
                left < a + w and a < left + width and top < b + h and b < top + 11
                for a, b, w, h in taken
            ):
                taken.append((left, top, width, 11))
                anchor, at = ("start", left) if shift > 0 else ("end", left + width)
                # In a crowd, only its colour says which point a name belongs to.
                look = {"fill": _colour(trace.style), "stroke": "#fff", "paint_order": "stroke"}
                yield element(
                    "text", name, x=at, y=top + 9, text_anchor=anchor, stroke_width=3, **look
                )
                break


def _legend(figure: Figure, width: int, top: int) -> tuple[list[Markup], int]:
    """Its parts, and where it ends."""
    traces = {trace.name: trace for panel in figure.panels for trace in panel.traces}
    names = [_shorten(name, int((width - 100) / _LETTER)) for name in traces]
    step = max(map(len, names), default=0) * _LETTER + 40
    across = max(int((width - _LEFT) // step), 1)
    parts = []
    for number, (name, trace) in enumerate(zip(names, traces.values(), strict=True)):
        row, column = divmod(number, across)
        left, middle = round(_LEFT + column * step), top + 10 + 17 * row
        if trace.markers and trace.style is not None:
            parts.append(_marker(f"{left + 8} {middle}", trace.style, trace.name))
        else:
            parts.append(_stroke(f"M{left} {middle}h16", trace.style))
        parts.append(element("text", name, x=left + 21, y=middle + 4))
    return parts, top + 8 + 17 * math.ceil(len(traces) / across)


def _marker(place: str, style: int, note: str) -> Markup:
    path = f"M{place}{_SHAPES[style % len(_SHAPES)]}"
    return element("path", element("title", note), d=path, fill=_colour(style))


def _stroke(path: str, style: int | None) -> Markup:
    dashes = "5 3" if style is None else None
    return _line(path, _colour(style), stroke_width=1.6, stroke_dasharray=dashes)


def _line(path: str, colour: str, **attributes: str | float | None) -> Markup:
    return element("path", d=path, fill="none", stroke=colour, **attributes)


def _colour(style: int | None) -> str:
    # Nine colours and five shapes share no factor, so 45 styles differ.
    return _GREY if style is None else _COLOURS[style % len(_COLOURS)]


def _ends(value: float, error: float) -> tuple[float, ...]:
    return (value - error, value + error) if error > 0 else (value,)


def _shorten(text: str, most: int) -> str:
    """Cuts the middle out, as long names often differ only at their ends."""
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"
