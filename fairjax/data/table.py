"""Loads a file as the one table that all seeds share."""

import dataclasses
from typing import Any, TypeVar, cast

import numpy as np
import pyarrow as pa

from fairjax.data.columns import (
    Categories,
    Decimal,
    find_column,
    is_flat,
    parse_categories,
    parse_feature,
)
from fairjax.data.labels import (
    MIN_CLASS_ROWS,
    check_groups,
    find_label_and_sensitive,
    order_classes,
    parse_levels,
)
from fairjax.data.layout import Layout, Numbers
from fairjax.data.raw import sha256_of
from fairjax.data.sources import NO_SPLIT, TableOptions
from fairjax.errors import InputError, listing

MAX_CATEGORIES = 5000
MAX_CELLS = 4_000_000_000  # 16 GB of float32.

_Column = TypeVar("_Column", bound=Numbers | Categories)


@dataclasses.dataclass(frozen=True, eq=False)
class Table:
    """Rows as numbers. Nothing here is fitted to the rows: that is left to each seed's split."""

    # `[rows, layout.width]` float32 or an `ImageStore`, until they are moved to the devices.
    features: Any
    layout: Layout
    labels: Categories
    positive: int | None  # The code of the positive class.
    sensitive: dict[str, Categories]
    sha256: str  # Of the source's content.
    row_ids: np.ndarray  # Each row's position among the source's data rows or images, from 0.
    notices: tuple[str, ...] = ()
    fixed_split: np.ndarray | None = None  # By row: 0 for training, 1 validation, 2 test, 3 none.

    def describe(self) -> str:
        """What was understood, in a line."""
        classes = self.labels.names
        positive = (
            "" if self.positive is None else f", of which {classes[self.positive]!r} is positive"
        )
        return f"{self._describe_inputs()}; classes {listing(classes)}{positive}."

    def _describe_inputs(self) -> str:
        rows, size = len(self.labels.codes), self.layout.image_size
        if size is None:
            return f"{rows:,} rows; {len(self.layout.features):,} input columns"
        images = f"{rows:,} images of {size} by {size} pixels"
        if self.fixed_split is None:
            return images
        train, validation, test, _ = np.bincount(self.fixed_split, minlength=NO_SPLIT + 1)
        return f"{images}: {train:,} for training, {validation:,} for validation, {test:,} for test"


def read_table(options: TableOptions) -> Table:
    """Reads and checks a file of columns."""
    path = options.file
    columns, decimal = options.read(path)
    label, sensitive = find_label_and_sensitive(options, columns)
    drop, categorical = (
        [find_column(name, columns, f"data.{role}") for name in getattr(options, role)]
        for role in ("drop", "categorical")
    )
    if options.sensitive_as_input and (both := [name for name in sensitive if name in drop]):
        raise InputError(
            f"data.drop leaves out {listing(both)}, which data.sensitive_as_input makes an input. "
            "Remove it from data.drop, or set data.sensitive_as_input to false."
        )

    notices: list[str] = []
    labels = parse_levels(label, columns.pop(label))
    labelled = labels.codes >= 0
    if not labelled.any():
        raise InputError(f"{path} is empty: no row has a {label!r}. Check data.path.")
    # Unlabelled rows are blanked rather than cut out, so that messages give true row numbers.
    rows = None if labelled.all() else labelled
    if rows is not None and (dropped := _count_filled(columns, ~rows)):
        notices.append(f"Left out {dropped:,} rows that have no {label!r}.")
    labels, positive = order_classes(label, labels.take(labelled), options.positive)

    groups = {name: parse_levels(name, _only(columns[name], rows)) for name in sensitive}
    groups = {name: column.take(labelled) for name, column in groups.items()}
    row_ids = np.flatnonzero(labelled)

    inputs: dict[str, Numbers | Categories] = {}
    for name in list(columns):
        raw = _only(columns.pop(name), rows)  # Popped, to free each column once it is parsed.
        if name in drop or (name in sensitive and not options.sensitive_as_input):
            continue
        parsed = _parse_input(name, raw, decimal, name in categorical or name in sensitive)
        parsed = parsed if rows is None else parsed.take(rows)
        if reason := _why_useless(name, parsed):
            notices.append(f"Left out column {name!r}: {reason}.")
        else:
            inputs[name] = parsed
    pa.default_memory_pool().release_unused()

    if options.incomplete == "drop" and not (complete := _complete_rows(inputs, labels)).all():
        notices.append(f"Left out {(~complete).sum():,} rows that have a missing input.")
        labels, row_ids = labels.take(complete), row_ids[complete]
        groups = {name: _take(column, complete) for name, column in groups.items()}
        for name, parsed in inputs.items():
            inputs[name] = _take(parsed, complete)
    for name, column in groups.items():
        notices += check_groups(name, column)

    layout = Layout.of(inputs)
    _check_size(layout, len(row_ids))
    return Table(
        features=layout.encode(inputs),
        layout=layout,
        labels=labels,
        positive=positive,
        sensitive=groups,
        sha256=sha256_of(path),
        row_ids=row_ids,
        notices=tuple(notices),
        fixed_split=options.fixed_split(row_ids),
    )


def _parse_input(
    name: str, column: pa.ChunkedArray, decimal: Decimal, as_text: bool
) -> Numbers | Categories:
    parsed = parse_categories(name, column) if as_text else parse_feature(name, column, decimal)
    return parsed if isinstance(parsed, Categories) else Numbers.narrow(name, parsed)


def _only(column: pa.ChunkedArray, rows: np.ndarray | None) -> pa.ChunkedArray:
    if rows is None:
        return column
    return column.take(pa.array(np.arange(len(rows)), mask=~rows))


def _complete_rows(inputs: dict[str, Numbers | Categories], labels: Categories) -> np.ndarray:
    complete = np.ones(len(labels.codes), bool)
    for column in inputs.values():
        complete &= ~column.missing()
    if (counts := labels.take(complete).counts()).min() < MIN_CLASS_ROWS:
        worst = max(inputs, key=lambda name: inputs[name].missing().sum())
        raise InputError(
            f"data.incomplete: only {counts.min()} rows of class {labels.names[counts.argmin()]!r} "
            f"have every input. Set it to 'keep', or list columns under data.drop: {worst!r} has "
            "the most missing values."
        )
    return complete


def _take(column: _Column, rows: np.ndarray) -> _Column:
    taken = column.take(rows)
    return cast(_Column, taken.without_unused() if isinstance(taken, Categories) else taken)


def _count_filled(columns: dict[str, pa.ChunkedArray], rows: np.ndarray) -> int:
    """How many of `rows` hold anything. Wholly empty rows are not worth a notice."""
    flat = {name: column.filter(rows) for name, column in columns.items() if is_flat(column)}
    filled = [parse_categories(name, column).codes >= 0 for name, column in flat.items()]
    return int(np.any(filled, axis=0).sum())


def _why_useless(name: str, column: Numbers | Categories) -> str | None:
    if isinstance(column, Numbers):
        return "it is empty" if column.missing().all() else None
    if not column.names:
        return "it is empty"
    if len(column.names) > max(20, 0.9 * column.counts().sum()):
        return "nearly every row has its own value, as in a name or an identifier"
    if len(column.names) > MAX_CATEGORIES:
        raise InputError(
            f"Column {name!r} has {len(column.names):,} categories, and the limit is "
            f"{MAX_CATEGORIES:,}. Merge some, or list the column under data.drop."
        )
    return None


def _check_size(layout: Layout, rows: int) -> None:
    if not layout.features:
        raise InputError("No column is left to predict from. Check data.drop and data.sensitive.")
    if rows * layout.width > MAX_CELLS:
        widest = max(layout.features, key=lambda feature: feature.width)
        raise InputError(
            f"{rows:,} rows of {layout.width:,} encoded columns pass the limit of {MAX_CELLS:,} "
            f"values. Use fewer rows, or list columns under data.drop: {widest.name!r} is widest."
        )
