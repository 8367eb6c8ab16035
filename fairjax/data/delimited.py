"""Reads the rows of a CSV file whose dialect is known."""

from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from fairjax.data.columns import MISSING, fold
from fairjax.data.dialect import SEPARATORS, Dialect
from fairjax.data.quotes import check_rows, may_hide_rows
from fairjax.errors import InputError

BLOCK_BYTES = 4 << 20
_MOST_BLOCKS = 16  # In one part of a stream.
_NO_MARK = "\x01"  # With this for a decimal mark, `1.412` stays text and can be judged later.


def read_rows(path: Path, dialect: Dialect, wanted: list[str], text: Collection[str]) -> pa.Table:
    """The `wanted` columns: as numbers if they are plainly so, and not among the folded `text`."""
    converting = pyarrow.csv.ConvertOptions(
        include_columns=wanted,
        null_values=[form for word in MISSING for form in (word, word.upper())] + ["NaN"],
        true_values=[],  # Or 0 and 1, with a `true` far down, would pass for Booleans.
        decimal_point=dialect.decimal or _NO_MARK,
    )
    try:
        table = _read_typed(path, dialect, converting, text)
    except pa.ArrowInvalid as error:
        raise _explain(path, dialect, error) from None
    if any(pa.types.is_binary(kind) for kind in table.schema.types):
        raise _mixed_encodings(path)
    if may_hide_rows(table, dialect):
        check_rows(path, dialect)
    return table


def stream_text(path: Path, dialect: Dialect) -> Iterator[pa.Table]:
    """All columns as text, a block at a time."""
    reading, checked = _reading(dialect), False
    converting = pyarrow.csv.ConvertOptions(
        column_types=dict.fromkeys(reading.column_names, pa.string())
    )
    try:
        with pyarrow.csv.open_csv(path, reading, _parsing(dialect, None), converting) as batches:
            for table in _gathered(batches):
                if not checked and (checked := may_hide_rows(table, dialect)):
                    check_rows(path, dialect)
                yield table.rename_columns(dialect.header.names)
    except pa.ArrowInvalid as error:
        raise _explain(path, dialect, error) from None


def _gathered(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """A block of a wide table has so few rows that work on each column would be mostly overhead."""
    waiting: list[pa.RecordBatch] = []
    for batch in batches:
        waiting.append(batch)
        if sum(map(len, waiting)) >= batch.num_columns or len(waiting) == _MOST_BLOCKS:
            yield pa.Table.from_batches(waiting).combine_chunks()
            waiting = []
    if waiting:
        yield pa.Table.from_batches(waiting).combine_chunks()


def _explain(path: Path, dialect: Dialect, error: pa.ArrowInvalid) -> Exception:
    if "invalid UTF8" in str(error):
        return _mixed_encodings(path)
    check_rows(path, dialect)
    # Arrow's message goes on to quote a row, which may name a person.
    return pa.ArrowInvalid(": ".join(str(error).split(": ")[:2]))


def _read_typed(
    path: Path, dialect: Dialect, converting: pyarrow.csv.ConvertOptions, text: Collection[str]
) -> pa.Table:
    with pyarrow.csv.open_csv(path, _reading(dialect), _parsing(dialect, []), converting) as start:
        strings = {field.name: pa.string() for field in start.schema if not _is_number(field, text)}
    try:
        # With the types fixed from the first block, pyarrow need not hold on to the file's text.
        converting.column_types = dict.fromkeys(converting.include_columns, pa.float64()) | strings
        return _read(path, dialect, converting)
    except pa.ArrowInvalid:
        # Further down, a column of numbers may hold text. All rows then decide the types.
        converting.column_types = strings
        return _read(path, dialect, converting)


def _read(path: Path, dialect: Dialect, converting: pyarrow.csv.ConvertOptions) -> pa.Table:
    """One row for each record that is not blank, so that positions are those of the file."""
    reading, separator = _reading(dialect), dialect.header.separator
    skipped: list[pyarrow.csv.InvalidRow] = []
    table = pyarrow.csv.read_csv(path, reading, _parsing(dialect, skipped), converting)
    if all(_is_blank(row.text, separator) for row in skipped):
        return table

    # Rows of too few or too many empty cells go back in. Only a single thread can number them.
    del table
    reading.use_threads, skipped = False, []
    table = pyarrow.csv.read_csv(path, reading, _parsing(dialect, skipped), converting)
    was_read, counts = np.ones((2, len(table) + len(skipped)), bool)
    for row in skipped:
        position = row.number - dialect.header.end - 1
        was_read[position], counts[position] = False, not _is_blank(row.text, separator)
    return table.take(pa.array((was_read.cumsum() - 1)[counts], mask=~was_read[counts]))


def _reading(dialect: Dialect) -> pyarrow.csv.ReadOptions:
    return pyarrow.csv.ReadOptions(
        skip_rows=dialect.header.end,
        column_names=[name or f" {place}" for place, name in enumerate(dialect.header.names)],
        encoding=dialect.encoding,
        block_size=BLOCK_BYTES,
    )


def _parsing(
    dialect: Dialect, skipped: list[pyarrow.csv.InvalidRow] | None
) -> pyarrow.csv.ParseOptions:
    def skip_if_empty(row: pyarrow.csv.InvalidRow) -> str:
        if skipped is not None:
            skipped.append(row)
        return "error" if row.text.strip(SEPARATORS + ' "') else "skip"

    return pyarrow.csv.ParseOptions(
        delimiter=dialect.header.separator,
        newlines_in_values=True,
        invalid_row_handler=skip_if_empty,
    )


def _is_blank(line: str, separator: str) -> bool:
    return line.isspace() and separator not in line


def _is_number(field: pa.Field, text: Collection[str]) -> bool:
    numeric = pa.types.is_integer(field.type) or pa.types.is_floating(field.type)
    return numeric and fold(field.name) not in text


def _mixed_encodings(path: Path) -> InputError:
    return InputError(f"{path} starts as UTF-8 but has other bytes further down. Save it as UTF-8.")
