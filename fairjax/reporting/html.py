"""The parts of a page that needs no other file and runs no script."""

import importlib.resources
from collections.abc import Iterable, Iterator, Sequence

from fairjax.reporting import svg, tables
from fairjax.reporting.markup import Markup, element

_META = '<meta charset="utf-8"><meta name="viewport" content="width=device-width">'
LONGEST_OPEN = 12  # Longer lists and tables of details start folded.


def opening(generator: str = "fairjax") -> str:
    """How a page begins, by which a command knows its own."""
    return f'<!DOCTYPE html>\n<html lang="en"><head><meta name="generator" content="{generator}">'


def document(title: str, parts: Iterable[Markup], generator: str = "fairjax") -> str:
    body = element("body", element("h1", title), *parts)
    style = importlib.resources.files("fairjax.reporting").joinpath("page.css").read_text("utf-8")
    head = _META + element("title", title) + element("style", Markup(style))
    return f"{opening(generator)}{head}</head>{body}</html>\n"


def captioned(figure: svg.Figure, drawn: Markup) -> Markup:
    caption = element("figcaption", figure.caption)
    return element("figure", element("h3", figure.title), drawn, caption)


def draw_table(table: tables.Table) -> Markup:
    def cells(tag: str, texts: Sequence[str]) -> Iterator[Markup]:
        for number, text in enumerate(texts):
            yield element(tag, text, class_="text" if number < table.text_columns else None)

    head = element("thead", element("tr", *cells("th", table.header)))
    lines = (
        element("tr", *cells("td", line.cells), class_="minor" if line.minor else None)
        for line in table.lines
    )
    return element("div", element("table", head, element("tbody", *lines)), class_="scrolls")


def warnings(title: str, lines: Sequence[str]) -> Iterator[Markup]:
    if lines:
        items = element("ul", *(element("li", line) for line in lines))
        yield folded(title, [items], len(lines) <= LONGEST_OPEN, "warning")


def folded(title: str, parts: Iterable[Markup], is_open: bool, kind: str | None = None) -> Markup:
    summary = element("summary", title)
    return element("details", summary, *parts, open="" if is_open else None, class_=kind)
