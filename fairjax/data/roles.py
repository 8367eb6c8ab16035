"""Which column plays which part, and how that is shown to the user."""

import textwrap
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from fairjax.data import bookkeeping
from fairjax.data.columns import Categories, find_column
from fairjax.data.groups import columns_of
from fairjax.data.layout import Layout, Numbers
from fairjax.data.sources import TableOptions
from fairjax.errors import InputError, listing

Summary = dict[str, list[str]]  # Under each heading, a few words on each column.

_MOST_SHOWN, _WIDTH = 12, 100
_NO_BREAK = "\N{NO-BREAK SPACE}"


class Roles(NamedTuple):
    """The columns that a config names, as the file spells them."""

    label: str
    sensitive: list[str]  # Those that the attributes are made of.
    drop: list[str]
    as_text: list[str]  # Those that are categories even if they look like numbers.
    bookkeeping: dict[str, str]  # By the option that names them.

    @classmethod
    def find(cls, options: TableOptions, names: Collection[str]) -> Self:
        label = find_column(options.label, names, "data.label")
        parts = (name for attribute in options.sensitive for name in columns_of(attribute, names))
        sensitive = list(dict.fromkeys(parts))
        drop, categorical = (
            [find_column(name, names, f"data.{key}") for name in getattr(options, key)]
            for key in ("drop", "categorical")
        )
        cut = [find_column(name, names, "data.cuts") for name, _ in options.cuts]
        own = {
            key: find_column(name, names, f"data.{key}")
            for key in bookkeeping.KEYS
            if (name := getattr(options, key)) is not None
        }
        taken = {label: "the label"}
        for key, name in (*(("sensitive", name) for name in sensitive), *own.items()):
            if name in taken:
                raise InputError(f"{name!r} is {taken[name]}, so remove it from data.{key}.")
            taken[name] = f"under data.{key}"
        if options.sensitive_as_input and (both := [name for name in sensitive if name in drop]):
            raise InputError(
                f"data.drop leaves out {listing(both)}, which data.sensitive_as_input makes an "
                "input. Remove it from data.drop, or set data.sensitive_as_input to false."
            )
        as_text = categorical + [name for name in sensitive if name not in cut]
        return cls(label, sensitive, drop, as_text, own)

    def summarize(
        self,
        groups: Mapping[str, Categories],
        inputs: Mapping[str, Numbers | Categories],
        layout: Layout,
        split: np.ndarray | None,
    ) -> Summary:
        """It quotes no cell, as any may be a person's name."""
        summary: Summary = {
            "label": [self.label],
            "sensitive": [
                _with_counts(name, groups=len(column.names), missing=column.missing().sum())
                for name, column in groups.items()
            ],
            **{kind: [] for kind in ("numbers", "dates", "categories")},
        }
        for feature in layout.features:
            column, counts = inputs[feature.name], {}
            if isinstance(column, Categories):
                kind, known = "categories", len(feature.levels or ())
                counts = {"values": len(column.names), "rare": len(column.names) - known}
            else:
                kind = "dates" if column.is_date else "numbers"
            missing = column.missing().sum()
            summary[kind].append(_with_counts(feature.name, **counts, missing=missing))
        summary |= {key.replace("_", " "): [name] for key, name in self.bookkeeping.items()}
        if split is not None:
            sizes = zip(np.bincount(split), bookkeeping.SPLIT_NAMES, strict=True)
            summary["your split"] = [f"{size:,} for {name}" for size, name in sizes if size]
        return summary


def show(summary: Mapping[str, Sequence[str]]) -> list[str]:
    """Indented lines, which stay few however wide the table is."""
    summary = {heading: entries for heading, entries in summary.items() if entries}
    indent = " " * (max(map(len, summary), default=0) + 4)
    lines = []
    for heading, entries in summary.items():
        more = len(entries) - _MOST_SHOWN
        unbroken = (entry.replace(" ", _NO_BREAK) for entry in entries[:_MOST_SHOWN])
        text = ", ".join(unbroken) + (f" and {more:,} more" if more > 0 else "")
        start = f"  {heading}".ljust(len(indent))
        wrapper = textwrap.TextWrapper(_WIDTH, start, indent, break_on_hyphens=False)
        lines += wrapper.wrap(text)
    return [line.replace(_NO_BREAK, " ") for line in lines]


def _with_counts(name: str, **counts: int) -> str:
    details = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
    return f"{name} ({details})" if details else name
