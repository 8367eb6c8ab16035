"""Reads a CSV, Parquet or Excel file: its columns whole, or its rows a part at a time."""

import contextlib
import csv
import functools
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from fairjax.data import delimited, workbook
from fairjax.data.columns import Decimal, find_column, fold, is_text
from fairjax.data.dialect import Dialect, find_dialect
from fairjax.data.parquet import ParquetTable
from fairjax.errors import CONFIG, InputError, Terms


class Columns(NamedTuple):
    """A file's columns, by name."""

    values: dict[str, pa.ChunkedArray]
    decimal: Decimal  # For the numbers that are still text.


class Chunks(NamedTuple):
    """A table that may be larger than memory. In a CSV file, every column is text."""

    schema: pa.Schema
    read: Callable[[], Iterable[pa.Table]]
    decimal: Decimal
    terms: Terms  # For messages about its cells.
    dialect: Dialect | None = None


def read_columns(
    path: Path,
    label: str,
    as_text: Collection[str],
    decimal: Decimal,
    sheet: str | None = None,
    terms: Terms = CONFIG,
) -> Columns:
    """Reads a file. Unless it is Parquet, `label` and the columns `as_text` are left as text.

    An index that pandas saved is read only if it is one of those columns.
    """
    named = {fold(name) for name in (label, *as_text)}
    with _explaining(path):
        file = _open(path, label, decimal, sheet, terms)
        names = file.schema.names if isinstance(file, ParquetTable) else file.header.names
        index = file.index if isinstance(file, ParquetTable) else file.header.unnamed
        # Columns without a name are a saved index, or the trace of a separator that ends each line.
        wanted = [name for name in names if name and (name not in index or fold(name) in named)]
        find_column(label, wanted, terms.label)
        if twice := repeated(wanted):
            raise InputError(f"{path} has two columns named {twice[0]!r}. Rename or remove one.")
        match file:
            case ParquetTable():
                columns, decimal = file.columns(wanted), decimal or "."
            case workbook.Sheet():
                columns = [file.column(names.index(n), fold(n) in named, decimal) for n in wanted]
            case Dialect():
                table = delimited.read_rows(path, file, wanted, named)
                columns, decimal = table.columns, file.decimal
    return Columns(dict(zip(wanted, columns, strict=True)), decimal)


def open_chunks(
    path: Path, column: str, decimal: Decimal, sheet: str | None, terms: Terms
) -> Chunks:
    """Values stay as they are, but wholly empty rows are left out. `column` finds the header."""
    with _explaining(path):
        file = _open(path, column, decimal, sheet, terms)
    match file:
        case ParquetTable():
            whole = Chunks(file.schema, file.parts, decimal or ".", terms)
        case workbook.Sheet(header):  # It is one part, as a sheet has a million rows at most.
            columns = [file.column(place, False, decimal) for place in range(len(header.names))]
            table = pa.table(columns, header.names)
            whole = Chunks(table.schema, lambda: [table], decimal, terms)
        case Dialect():
            schema = pa.schema((name, pa.string()) for name in file.header.names)
            parts = functools.partial(delimited.stream_text, path, file)
            whole = Chunks(schema, parts, file.decimal, terms, file)

    def read() -> Iterator[pa.Table]:
        with _explaining(path):
            yield from map(_without_empty_rows, whole.read())

    return whole._replace(read=read)


def repeated(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]


def _open(
    path: Path, label: str, decimal: Decimal, sheet: str | None, terms: Terms
) -> ParquetTable | workbook.Sheet | Dialect:
    """Tells the format by the file's first bytes, and finds its header by the column `label`."""
    if not path.exists():
        raise InputError(f"There is no file {path}. Give a CSV, Parquet or Excel file.")
    if not path.is_file():
        raise InputError(
            f"{path} is a folder or a pipe. Give one CSV, Parquet or Excel file, joining the parts "
            "first if the table has several."
        )
    with pa.input_stream(path) as stream:
        sample = stream.read(delimited.BLOCK_BYTES)
    if sample.startswith(workbook.SIGNATURES):
        return workbook.read_sheet(path, label, sheet, terms.sheet)
    if sheet is not None:
        raise InputError(f"{path} is not a workbook, and has no sheet {sheet!r}. Name none.")
    if sample.startswith(b"PAR1"):
        return ParquetTable(path)
    if sample.startswith(b"\x1f\x8b"):
        raise InputError(f"{path} is compressed with gzip. End its name in .gz, or unpack it.")
    if len(sample) == delimited.BLOCK_BYTES:
        sample = sample.rpartition(b"\n")[0] or sample  # End on a whole character.
    return find_dialect(path, sample, label, decimal)


@contextlib.contextmanager
def _explaining(path: Path) -> Iterator[None]:
    """Turns the errors of the libraries that read `path` into bad input."""
    try:
        yield
    except (OSError, UnicodeError, csv.Error, pa.ArrowException) as error:
        raise InputError(
            f"Cannot read {path}: {str(error).rstrip('.')}. Mend the file or export it again."
        ) from None


def _without_empty_rows(table: pa.Table) -> pa.Table:
    empty = pa.repeat(True, len(table))
    for column in table.columns:
        text = is_text(column.type)
        blank = pc.equal(pc.utf8_trim_whitespace(column), "") if text else column.is_null()
        empty = pc.and_(empty, blank.fill_null(True))
        if not pc.any(empty).as_py():
            return table
    return table.filter(pc.invert(empty))
