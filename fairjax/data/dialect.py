"""Works out from its first lines how a CSV file is written."""

import csv
import io
import itertools
import math
import re
from pathlib import Path
from typing import NamedTuple

import charset_normalizer

from fairjax.data.columns import Decimal, fold
from fairjax.errors import InputError

SEPARATORS = ",;\t|"
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # In order of preference: the last fits most bytes.
HEADER_WITHIN = 50  # Lines.
_SAVE = "Save it as CSV in UTF-8, or as Parquet."
_UNNAMED = re.compile(r"Unnamed: [\d.]+")  # What pandas calls a column without a name.
# Marks that cannot be grouping thousands, as they are not followed by a last three digits or
# are preceded by a zero or by four digits.
_DECIMAL = r"[^\w.,]*(?:[\d{1}]*{0}(?:\d{{1,2}}|\d{{4,}})|(?:0|\d{{4,}}){0}\d+)(?:e[-+]?\d+)?\W*"
_DECIMAL_COMMA = re.compile(_DECIMAL.format(",", "."), re.IGNORECASE)
_DECIMAL_POINT = re.compile(_DECIMAL.format(r"\.", ","), re.IGNORECASE)


class Header(NamedTuple):
    names: list[str]
    separator: str
    end: int  # The number of lines up to and including the header.

    @property
    def unnamed(self) -> list[str]:
        """The names that pandas made up, for an index that it had saved."""
        return [name for name in self.names if _UNNAMED.fullmatch(name)]


class Dialect(NamedTuple):
    encoding: str
    header: Header
    decimal: Decimal
    is_for_excel: bool = False  # It is not plain UTF-8, which Excel would misread.


def find_dialect(path: Path, sample: bytes, label: str, decimal: Decimal) -> Dialect:
    """Reads `sample`, the start of the file at `path`, finding the header by the label's name."""
    decodings = charset_normalizer.from_bytes(
        sample, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    if not decodings:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. {_SAVE}")
    decoded = min(decodings, key=lambda match: _ENCODINGS.index(match.encoding))
    lines = io.StringIO(str(decoded), newline=None).readlines()
    if not any(map(str.strip, top := lines[:HEADER_WITHIN])):
        raise empty(path)
    readings = [_header_at(top, start, s) for start in range(len(top)) for s in SEPARATORS]
    header = choose_header(readings, label)
    # In JSON, HTML or text with another separator, the supposed names would be no help.
    is_foreign = len(header.names) == 1 or re.match(r"\[?\{|<|.{0,3}\0", lines[0])
    if is_foreign and fold(label) not in map(fold, header.names):
        raise InputError(
            f"{path} has no column {label!r}, and no header of names between commas, semicolons, "
            f"tabs or bars. {_SAVE}"
        )
    if not any(map(str.strip, lines[header.end :])):
        raise empty(path)
    decimal = decimal or _find_decimal(lines[header.end :][:200], header.separator)
    return Dialect(decoded.encoding, header, decimal, decoded.bom or decoded.encoding != "utf_8")


def empty(path: Path) -> InputError:
    return InputError(f"{path} is empty. Give a table with a header and rows.")


def choose_header(readings: list[Header], label: str) -> Header:
    """The first of the readings that have the label among the most fields, if any has it."""
    with_label = [header for header in readings if fold(label) in map(fold, header.names)]
    return max(with_label or readings, key=_breadth)


def _breadth(header: Header) -> tuple[int, bool]:
    # A spreadsheet pads its title to the table's width, but with empty fields.
    return len(header.names), 2 * header.names.count("") < len(header.names)


def _header_at(lines: list[str], start: int, separator: str) -> Header:
    # A name may hold line breaks, but a quote that is never closed must not take in the rows.
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True, strict=True)
    try:
        fields, length = next(reader), reader.line_num
    except csv.Error:
        fields, length = _fields(lines[start], separator), 1
    return Header([" ".join(field.split()) for field in fields], separator, start + length)


def _fields(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _find_decimal(lines: list[str], separator: str) -> Decimal:
    fields = [field for line in lines for field in _fields(line, separator)]
    commas = sum(1 for field in fields if "," in field and _DECIMAL_COMMA.fullmatch(field))
    enough = itertools.islice(filter(_DECIMAL_POINT.fullmatch, fields), commas + 1)
    points = sum(1 for _ in enough)
    if commas > points:
        return ","
    return "." if points or separator == "," else None
