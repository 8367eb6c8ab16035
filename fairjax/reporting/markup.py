"""Builds HTML and SVG. Text is escaped unless `element` made it."""

import html
import re

# Line breaks would end a table's row, and XML allows few of the rest.
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")


class Markup(str):
    """Text that is already HTML or SVG."""


def element(tag: str, /, *children: str, **attributes: str | float | None) -> Markup:
    """In an attribute's name, `_` stands for `-` and is dropped at the end. None omits it."""
    written = "".join(
        f' {name.rstrip("_").replace("_", "-")}="{_value(value)}"'
        for name, value in attributes.items()
        if value is not None
    )
    return Markup(f"<{tag}{written}>{''.join(map(_escape, children))}</{tag}>")


def one_line(text: str) -> str:
    return _CONTROL.sub(" ", text)


def _escape(text: str) -> str:
    return text if isinstance(text, Markup) else html.escape(one_line(text))


def _value(value: str | float) -> str:
    return _escape(value) if isinstance(value, str) else f"{round(value, 2):g}"
