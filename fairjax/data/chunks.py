"""Reads a file a part at a time, with every value as it is there."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from fairjax.data import delimited, workbook
from fairjax.data.columns import Decimal
from fairjax.data.dialect import Dialect, find_dialect
from fairjax.data.files import explaining, read_start
from fairjax.errors import InputError

_PARQUET_VALUES = 1 << 22


class Chunks(NamedTuple):
    """A table that may be larger than memory. In a CSV file, every column is text."""

    schema: pa.Schema
    read: Callable[[], Iterator[pa.Table]]  # Without the rows that are wholly empty.
    decimal: Decimal
    dialect: Dialect | None = None


def open_chunks(path: Path, column: str, decimal: Decimal, sheet: str | None = None) -> Chunks:
    """The header is the line that has `column`."""
    if not path.is_file():
        raise InputError(f"There is no file {path}. Give a CSV, Parquet or Excel file.")
    with explaining(path):
        sample = read_start(path)
        if sample.startswith(workbook.SIGNATURES):
            return _sheet(workbook.read_sheet(path, column, sheet), decimal)
        if sample.startswith(b"PAR1"):
            return _parquet(path, decimal)
        dialect = find_dialect(path, sample, column, decimal)

    def read() -> Iterator[pa.Table]:
        with explaining(path):
            for part in delimited.stream_text(path, dialect):
                yield _without_empty_rows(part.rename_columns(dialect.header.names))

    schema = pa.schema((name, pa.string()) for name in dialect.header.names)
    return Chunks(schema, read, dialect.decimal, dialect)


def _sheet(sheet: workbook.Sheet, decimal: Decimal) -> Chunks:
    """It is read whole, as a sheet has a million rows at most."""
    names = sheet.header.names
    table = pa.table([sheet.column_at(at, False, decimal) for at in range(len(names))], names)
    return Chunks(table.schema, lambda: iter([_without_empty_rows(table)]), decimal)


def _parquet(path: Path, decimal: Decimal) -> Chunks:
    schema = pyarrow.parquet.read_schema(path)

    def read() -> Iterator[pa.Table]:
        # Buffered, or a whole row group would be read at once.
        options = {"buffer_size": 1 << 20, "pre_buffer": False}
        with explaining(path), pyarrow.parquet.ParquetFile(path, **options) as file:
            for batch in file.iter_batches(max(_PARQUET_VALUES // len(schema), 1)):
                yield _without_empty_rows(pa.Table.from_batches([batch]))

    return Chunks(schema, read, decimal or ".")


def _without_empty_rows(table: pa.Table) -> pa.Table:
    empty = pa.repeat(True, len(table))
    for column in table.columns:
        is_text = pa.types.is_string(column.type) or pa.types.is_large_string(column.type)
        blank = pc.equal(pc.utf8_trim_whitespace(column), "") if is_text else column.is_null()
        empty = pc.and_(empty, blank.fill_null(True))
        if not pc.any(empty).as_py():
            return table
    return table.filter(pc.invert(empty))
