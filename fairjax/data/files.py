"""Reads the columns of a CSV or Parquet file, finding the header by the label's name."""

import csv
import io
import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

import charset_normalizer
import pyarrow as pa
import pyarrow.csv

from fairjax.data.columns import MISSING, Decimal, fold
from fairjax.errors import InputError, suggest

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 50  # Lines.
_SAMPLE_BYTES = 4 << 20
# Marks that cannot be grouping thousands, as they are not followed by a last three digits or
# are preceded by a zero or by four digits.
_DECIMAL = r"[^\w.,]*(?:[\d{1}]*{0}(?:\d{{1,2}}|\d{{4,}})|(?:0|\d{{4,}}){0}\d+)(?:e[-+]?\d+)?\W*"
_DECIMAL_COMMA = re.compile(_DECIMAL.format(",", "."), re.IGNORECASE)
_DECIMAL_POINT = re.compile(_DECIMAL.format(r"\.", ","), re.IGNORECASE)


class Columns(NamedTuple):
    """A file's columns, by name."""

    values: dict[str, pa.ChunkedArray]
    decimal: Decimal  # For the numbers that are still text.


def find_column(name: str, names: Iterable[str], role: str) -> str:
    """The file's spelling of a configured column name."""
    names = list(names)
    matches = [name] if name in names else [found for found in names if fold(found) == fold(name)]
    if not matches:
        raise InputError(f"{role}: the table has no column {name!r}. {suggest(name, names)}")
    return matches[0]


def read_columns(path: Path, label: str, as_text: Collection[str], decimal: Decimal) -> Columns:
    """Reads a file. In a CSV file, `label` and the columns `as_text` are left as text."""
    if not path.is_file():
        raise InputError(f"There is no file {path}. Set data.path to a CSV or Parquet file.")
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".zip"):
        raise InputError(f"{path} is not a CSV or Parquet file. Save the table as one of those.")
    try:
        with pa.input_stream(path) as stream:
            sample = stream.read(_SAMPLE_BYTES)
        if sample.startswith(b"PAR1"):
            return Columns(_read_parquet(path), decimal or ".")
        return _read_csv(path, sample, label, as_text, decimal)
    except (OSError, UnicodeError, csv.Error, pa.ArrowException) as error:
        raise InputError(
            f"Cannot read {path}: {error}. Mend the file or export it again."
        ) from None


def _read_parquet(path: Path) -> dict[str, pa.ChunkedArray]:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path) as file:
        # pandas saves an unnamed index as a column.
        names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
        _check_distinct(names, path)
        # One column at a time, so that the file and its contents are never in memory together.
        return {name: file.read([name]).column(0) for name in names}


def _read_csv(
    path: Path, sample: bytes, label: str, as_text: Collection[str], decimal: Decimal
) -> Columns:
    if len(sample) == _SAMPLE_BYTES:
        sample = sample.rpartition(b"\n")[0] or sample  # End on a whole character.
    decoded = charset_normalizer.from_bytes(
        sample, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0
    ).best()
    if decoded is None:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    lines = io.StringIO(str(decoded), newline=None).readlines()
    if not any(line.strip() for line in lines):
        raise InputError(f"{path} is empty. Set data.path to a table with a header and rows.")
    header_line, separator, header = _find_header(lines, label)
    _check_distinct(header, path)
    decimal = decimal or _find_decimal(lines[header_line + 1 :][:200], separator)

    # Unnamed columns are a saved index, or the trace of a separator at the end of each line.
    names = [name or f" {position}" for position, name in enumerate(header)]
    reading = pyarrow.csv.ReadOptions(
        skip_rows=header_line + 1,
        column_names=names,
        encoding=decoded.encoding,
        block_size=_SAMPLE_BYTES,
    )
    parsing = pyarrow.csv.ParseOptions(
        delimiter=separator,
        newlines_in_values=True,
        invalid_row_handler=lambda row: "error" if row.text.strip(_SEPARATORS + ' "') else "skip",
    )
    converting = pyarrow.csv.ConvertOptions(
        include_columns=[name for name in header if name],
        null_values=[form for word in MISSING for form in (word, word.upper())] + ["NaN"],
        decimal_point=decimal or ".",
    )
    if not any(line.strip() for line in lines[header_line + 1 :]):
        return Columns({name: pa.chunked_array([], pa.string()) for name in header if name}, None)

    # With the types fixed from the first block, pyarrow need not hold on to the file's text.
    text = {fold(name) for name in (label, *as_text)}
    with pyarrow.csv.open_csv(path, reading, parsing, converting) as first_block:
        converting.column_types = {
            field.name: pa.float64() if _is_number(field, text) else pa.string()
            for field in first_block.schema
        }
    table = pyarrow.csv.read_csv(path, reading, parsing, converting)
    return Columns(dict(zip(table.column_names, table.columns, strict=True)), decimal)


def _is_number(field: pa.Field, text: Collection[str]) -> bool:
    numeric = pa.types.is_integer(field.type) or pa.types.is_floating(field.type)
    return numeric and fold(field.name) not in text


def _find_header(lines: list[str], label: str) -> tuple[int, str, list[str]]:
    """The number, separator and names of the line that has the label among the most fields."""
    readings = [
        (number, separator, [" ".join(name.split()) for name in _fields(line, separator)])
        for number, line in enumerate(lines[:_HEADER_WITHIN])
        for separator in _SEPARATORS
    ]
    with_label = [reading for reading in readings if fold(label) in map(fold, reading[2])]
    widest = max(with_label or readings, key=lambda reading: sum(map(bool, reading[2])))
    find_column(label, filter(None, widest[2]), "data.label")
    return widest


def _fields(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _find_decimal(lines: list[str], separator: str) -> Decimal:
    fields = [field for line in lines for field in _fields(line, separator)]
    commas = sum(1 for field in fields if _DECIMAL_COMMA.fullmatch(field))
    points = sum(1 for field in fields if _DECIMAL_POINT.fullmatch(field))
    if commas > points:
        return ","
    return "." if points or separator == "," else None


def _check_distinct(names: list[str], path: Path) -> None:
    seen = set()
    for name in filter(None, names):
        if name in seen:
            raise InputError(f"{path} has two columns named {name!r}. Rename or remove one.")
        seen.add(name)
