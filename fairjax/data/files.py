"""Reads the columns of a CSV, Parquet or Excel file."""

import contextlib
import csv
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from fairjax.data import delimited, workbook
from fairjax.data.columns import Decimal, fold
from fairjax.data.dialect import find_dialect
from fairjax.errors import InputError


class Columns(NamedTuple):
    """A file's columns, by name."""

    values: dict[str, pa.ChunkedArray]
    decimal: Decimal  # For the numbers that are still text.


def read_columns(
    path: Path, label: str, as_text: Collection[str], decimal: Decimal, sheet: str | None = None
) -> Columns:
    """Reads a file. Unless it is Parquet, `label` and the columns `as_text` are left as text.

    An index that pandas saved is read only if it is one of those columns.
    """
    if path.is_dir():
        raise InputError(
            f"{path} is a folder. Set data.path to one CSV, Parquet or Excel file, joining the "
            "parts first if the table has several."
        )
    if not path.is_file():
        raise InputError(f"There is no file {path}. Set data.path to a CSV, Parquet or Excel file.")
    named = {fold(name) for name in (label, *as_text)}
    with explaining(path):
        sample = read_start(path)
        if sample.startswith(workbook.SIGNATURES):
            found = workbook.read_sheet(path, label, sheet)
            wanted = _wanted(path, found.header.names, found.header.unnamed, named)
            return Columns({n: found.column(n, fold(n) in named, decimal) for n in wanted}, decimal)
        if sheet is not None:
            raise InputError(f"{path} is not a workbook, and has no sheet {sheet!r}. Name none.")
        if sample.startswith(b"PAR1"):
            return Columns(_read_parquet(path, named), decimal or ".")
        dialect = find_dialect(path, sample, label, decimal)
        wanted = _wanted(path, dialect.header.names, dialect.header.unnamed, named)
        table = delimited.read_rows(path, dialect, wanted, named)
        return Columns(dict(zip(wanted, table.columns, strict=True)), dialect.decimal)


def read_start(path: Path) -> bytes:
    """Enough to tell how a file is written."""
    with pa.input_stream(path) as stream:
        sample = stream.read(delimited.BLOCK_BYTES)
    if len(sample) < delimited.BLOCK_BYTES:
        return sample
    return sample.rpartition(b"\n")[0] or sample  # End on a whole character.


@contextlib.contextmanager
def explaining(path: Path) -> Iterator[None]:
    """Turns the errors of the libraries that read `path` into bad input."""
    try:
        yield
    except (OSError, UnicodeError, csv.Error, pa.ArrowException) as error:
        raise InputError(
            f"Cannot read {path}: {error}. Mend the file or export it again."
        ) from None


def _read_parquet(path: Path, named: Collection[str]) -> dict[str, pa.ChunkedArray]:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path) as file:
        schema = file.schema_arrow
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        # One column at a time, so that the file and its contents are never in memory together.
        return {n: file.read([n]).column(0) for n in _wanted(path, schema.names, index, named)}


def _wanted(path: Path, names: list[str], index: list[Any], named: Collection[str]) -> list[str]:
    # Columns without a name are a saved index, or the trace of a separator that ends each line.
    wanted = [name for name in names if name and (name not in index or fold(name) in named)]
    seen = set()
    for name in wanted:
        if name in seen:
            raise InputError(f"{path} has two columns named {name!r}. Rename or remove one.")
        seen.add(name)
    return wanted
