"""Loads a file as the one table that all seeds share."""

import dataclasses
import re
from collections.abc import Collection
from typing import Any, cast

import numpy as np
import pyarrow as pa

from fairjax.data.bookkeeping import Bookkeeping
from fairjax.data.columns import (
    Categories,
    Decimal,
    holds_dates,
    is_flat,
    is_text,
    parse_categories,
    parse_feature,
)
from fairjax.data.copies import point_out_copies
from fairjax.data.groups import CROSS, columns_of, form_groups
from fairjax.data.images.content import digest
from fairjax.data.joining import read_files
from fairjax.data.labels import MIN_CLASS_ROWS, check_groups, order_classes, parse_levels
from fairjax.data.layout import Layout, Numbers
from fairjax.data.raw import sha256_of
from fairjax.data.roles import Roles, Summary, show
from fairjax.data.sources import NO_SPLIT, TableOptions
from fairjax.errors import CONFIG, InputError, Terms, aside, listing

MAX_CATEGORIES = 5000
MAX_CELLS = 4_000_000_000  # 16 GB of float32.
_SAMPLE = 1000

# Numbers can all differ and still be measurements, so it takes the column's name to tell.
_IDENTIFIER = re.compile(r"(?i:(^|[^a-z])(id|no|nr|number|key)\.?$|^id[^a-z])|[a-z]I[dD]$")
_REASONS = {
    "empty": "it is empty",
    "identifier": "nearly every row has its own value, as in a name or an identifier",
    "all rare": "each of its values is in too few rows",
}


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
    bookkeeping: Bookkeeping = dataclasses.field(default_factory=Bookkeeping)
    summary: Summary = dataclasses.field(default_factory=dict)

    def describe(self) -> str:
        """What was understood: a line on the whole, and then the parts that columns play."""
        classes = self.labels.names
        positive = (
            "" if self.positive is None else f", of which {classes[self.positive]!r} is positive"
        )
        whole = f"{self._describe_inputs()}; classes {listing(classes)}{positive}."
        return "\n".join([whole, *show(self.summary)])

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
    """Reads and checks a file of columns, or one for each split."""
    (columns, decimal), split = read_files(options, options.files)
    try:
        return _understand(options, columns, decimal, split)
    except InputError as error:
        if split is None or "data row" not in str(error):
            raise
        sizes = zip(options.files.values(), filter(None, np.bincount(split)), strict=True)
        files = ", then ".join(f"{size:,} in {path.name}" for path, size in sizes)
        raise InputError(f"{error} Rows are counted through all files: {files}.") from None


def _understand(
    options: TableOptions,
    columns: dict[str, pa.ChunkedArray],
    decimal: Decimal,
    split: np.ndarray | None,
) -> Table:
    roles = Roles.find(options, columns)
    labels = parse_levels(roles.label, columns.pop(roles.label))
    if not (kept := ~labels.missing()).any():
        raise InputError(f"{options.file} is empty: no row has a {roles.label!r}. Check data.path.")
    lost = {f"no {roles.label!r}": 0 if kept.all() else _count_filled(columns, ~kept)}
    own = {key: (name, _only(columns.pop(name), kept)) for key, name in roles.bookkeeping.items()}
    bookkeeping = Bookkeeping.parse(own, split, kept, decimal)
    for reason, unused in bookkeeping.unused().items():
        lost[reason], kept = int((kept & unused).sum()), kept & ~unused
    labels = labels.take(kept).without_unused()
    labels, positive = order_classes(roles.label, labels, options.positive)

    sources = {name: _only(columns[name], kept) for name in roles.sensitive}
    attributes = [CROSS.join(columns_of(name, sources)) for name in options.sensitive]
    groups = form_groups(columns | sources, [*attributes, *sources], dict(options.cuts), decimal)
    groups = {name: _take(column, kept) for name, column in groups.items()}
    del own, sources
    for name in (*roles.drop, *(() if options.sensitive_as_input else roles.sensitive)):
        columns.pop(name, None)
    least_rows = options.min_category_rows
    inputs, useless = _read_inputs(columns, kept, roles.as_text, decimal, least_rows, CONFIG)
    row_ids = np.flatnonzero(kept)

    if options.incomplete == "drop" and not (complete := _complete_rows(inputs, labels)).all():
        lost["a missing input"] = int((~complete).sum())
        labels, row_ids = labels.take(complete), row_ids[complete]
        groups = {name: _take(column, complete) for name, column in groups.items()}
        for name, parsed in inputs.items():
            inputs[name] = _take(parsed, complete)
    bookkeeping = bookkeeping.take(row_ids)
    bookkeeping.check(labels)
    sensitive = {name: groups[name] for name in attributes}
    layout = Layout.of(inputs, least_rows).model_copy(update={"cuts": dict(options.cuts)})
    _check_size(layout, len(row_ids), CONFIG)

    lost = {reason: count for reason, count in lost.items() if count}
    notices = (
        *(f"Left out {count:,} rows that have {reason}." for reason, count in lost.items()),
        *(_left_out(name, why, CONFIG) for name, why in useless.items()),
        *(notice for name, column in sensitive.items() for notice in check_groups(name, column)),
        *point_out_copies(inputs, (roles.label, labels), {n: groups[n] for n in roles.sensitive}),
    )
    unread = dict.fromkeys(roles.drop, "data.drop") | useless
    summary = roles.summarize(sensitive, inputs, layout, bookkeeping.split) | {
        "left out": [f"{name} ({why})" for name, why in unread.items()],
        "rows left out": [f"{count:,} with {reason}" for reason, count in lost.items()],
    }
    hashes = [sha256_of(path) for path in options.files.values()]
    return Table(
        features=layout.encode(inputs),
        layout=layout,
        labels=labels,
        positive=positive,
        sensitive=sensitive,
        sha256=hashes[0] if len(hashes) == 1 else digest(*hashes),
        row_ids=row_ids,
        notices=notices,
        fixed_split=options.fixed_split(row_ids),
        bookkeeping=bookkeeping,
        summary=summary,
    )


def parse_inputs(
    columns: dict[str, pa.ChunkedArray], least_rows: int, terms: Terms
) -> tuple[Layout, np.ndarray, list[str]]:
    """For columns that are all meant as inputs: their layout, their matrix, and any notices."""
    rows = np.ones(len(next(iter(columns.values()))), bool)
    inputs, useless = _read_inputs(dict(columns), rows, (), ".", least_rows, terms)
    _check_size(layout := Layout.of(inputs, least_rows), len(rows), terms)
    return layout, layout.encode(inputs), [_left_out(*one, terms) for one in useless.items()]


def _read_inputs(
    columns: dict[str, pa.ChunkedArray],
    kept: np.ndarray,
    as_text: Collection[str],
    decimal: Decimal,
    least_rows: int,
    terms: Terms,
) -> tuple[dict[str, Numbers | Categories], dict[str, str]]:
    """The inputs of the `kept` rows, and why each useless column is none."""
    inputs, useless = {}, {}
    for name in list(columns):
        raw = _only(columns.pop(name), kept)  # Popped, to free each column once it is parsed.
        if _is_plainly_identifier(name, raw, decimal):
            useless[name] = "identifier"
            continue
        try:
            parsed = _parse_input(name, raw, decimal, name in as_text, terms)
        except InputError as error:
            keys = "data.categorical or " * is_flat(raw.type) + terms.drop
            remedy = f" Or list the column under {keys}." if terms.drop else ""
            raise InputError(f"{error}{remedy}") from None
        parsed = parsed if kept.all() else parsed.take(kept)
        if why := _why_useless(name, parsed, least_rows, terms):
            useless[name] = why
        else:
            inputs[name] = parsed
    pa.default_memory_pool().release_unused()
    return inputs, useless


def _is_plainly_identifier(name: str, column: pa.ChunkedArray, decimal: Decimal) -> bool:
    """Saves a long column of names from being parsed, value by value, only to be left out."""
    if not is_text(column.type) or len(column) < 10 * _SAMPLE:
        return False
    import pyarrow.compute as pc

    try:
        sample = parse_feature(name, column[:_SAMPLE], decimal)
    except InputError:
        return False
    if not isinstance(sample, Categories) or len(sample.names) < 0.99 * _SAMPLE:
        return False
    bare = pc.utf8_lower(pc.replace_substring(column, " ", ""))  # Nearly what `fold` makes of them.
    return pc.count_distinct(bare).as_py() > 0.95 * len(column)


def _left_out(name: str, why: str, terms: Terms) -> str:
    option = terms.min_category_rows if why == "all rare" else ""
    return f"Left out column {name!r}: {_REASONS[why]}{aside(option)}."


def _parse_input(
    name: str, column: pa.ChunkedArray, decimal: Decimal, as_text: bool, terms: Terms
) -> Numbers | Categories:
    if as_text:
        return parse_categories(name, column)
    parsed = parse_feature(name, column, decimal, terms)
    if isinstance(parsed, Categories):
        return parsed
    return Numbers.narrow(name, parsed)._replace(is_date=holds_dates(column))


def _only(column: pa.ChunkedArray, rows: np.ndarray) -> pa.ChunkedArray:
    """Other rows are blanked rather than cut out, so that messages give true row numbers."""
    if rows.all():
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


def _take[Parsed: Numbers | Categories](column: Parsed, rows: np.ndarray) -> Parsed:
    taken = column.take(rows)
    return cast(Parsed, taken.without_unused() if isinstance(taken, Categories) else taken)


def _count_filled(columns: dict[str, pa.ChunkedArray], rows: np.ndarray) -> int:
    """How many of `rows` hold anything. Wholly empty rows are not worth a notice."""
    flat = {name: one.filter(rows) for name, one in columns.items() if is_flat(one.type)}
    filled = [parse_categories(name, column).codes >= 0 for name, column in flat.items()]
    return int(np.any(filled, axis=0).sum())


def _why_useless(
    name: str, column: Numbers | Categories, least_rows: int, terms: Terms
) -> str | None:
    """A key of `_REASONS`."""
    if not (present := int((~column.missing()).sum())):
        return "empty"
    most_values = max(20, 0.9 * present)
    if isinstance(column, Numbers):
        if not _IDENTIFIER.search(name) or (column.values % 1 > 0).any():
            return None
        return "identifier" if len(np.unique(column.values)) > most_values else None
    if len(column.names) > most_values:
        return "identifier"
    if (common := int((column.counts() >= least_rows).sum())) > MAX_CATEGORIES:
        raise InputError(
            f"Column {name!r} has {common:,} categories, and the limit is {MAX_CATEGORIES:,}. "
            f"Merge some, or leave the column out{aside(terms.min_category_rows, terms.drop)}."
        )
    return None if common else "all rare"


def _check_size(layout: Layout, rows: int, terms: Terms) -> None:
    if not layout.features:
        raise InputError(
            "No column is left to predict from: each is left out, sensitive, empty or an "
            f"identifier. Add one, or leave fewer out{aside(terms.drop)}."
        )
    if rows * layout.width > MAX_CELLS:
        widest = max(layout.features, key=lambda feature: feature.width)
        raise InputError(
            f"{rows:,} rows of {layout.width:,} encoded columns pass the limit of {MAX_CELLS:,} "
            f"values. Use fewer rows, or leave columns out{aside(terms.drop)}: "
            f"{widest.name!r} is widest."
        )
