"""Finds the line at which a CSV file's rows go wrong: by a stray quote, or by their width."""

import csv
import io
import itertools
from pathlib import Path

import pyarrow as pa

from fairjax.data.dialect import SEPARATORS, Dialect
from fairjax.errors import InputError


def may_hide_rows(table: pa.Table, dialect: Dialect) -> bool:
    """Whether any cell has a line break and a whole row's separators. Far quicker than a check."""
    names, separator, _ = dialect.header
    texts = (column for column in table.columns if pa.types.is_string(column.type))
    for chunk in (chunk for column in texts for chunk in column.chunks):
        characters = bytes(chunk.buffers()[2] or b"")
        if b"\n" in characters or b"\r" in characters:
            for cell in filter(None, chunk.to_pylist()):
                if cell.count(separator) >= len(names) - 1 and ("\n" in cell or "\r" in cell):
                    return True
    return False


def check_rows(path: Path, dialect: Dialect) -> None:
    """Raises if a quote runs past the end of its line by mistake, or a row misfits the header."""
    names, separator, skipped = dialect.header
    like_rows: dict[int, bool] = {}  # By first line, for each record that has several.
    with io.TextIOWrapper(pa.input_stream(path), dialect.encoding, errors="replace") as file:
        reader = csv.reader(itertools.islice(file, skipped, None), delimiter=separator, strict=True)
        while True:
            start = reader.line_num + 1
            try:
                record = next(reader)
            except StopIteration:
                break
            except csv.Error:
                if reader.line_num > start:
                    raise _stray_quote(path, skipped + start) from None
                continue  # Such as `"Big" Joe`, which stays within its line.
            if reader.line_num > start:
                lines = filter(None, separator.join(record).split("\n"))
                like_rows[start] = all(line.count(separator) >= len(names) - 1 for line in lines)
            if len(record) != len(names) and "".join(record).strip(SEPARATORS + ' "'):
                if start in like_rows:
                    raise _stray_quote(path, skipped + start)
                raise InputError(
                    f"In {path}, the header has {len(names):,} cells and line {skipped + start:,} "
                    f"has {len(record):,}. Remove any note, give each column a name, and quote "
                    f"any cell that holds {separator!r}."
                )
    # Two stray quotes in one column close each other. Prose has a row's separators only by chance.
    if like_rows and all(like_rows.values()):
        raise _stray_quote(path, skipped + min(like_rows))


def _stray_quote(path: Path, line: int) -> InputError:
    return InputError(
        f'In {path}, line {line:,} opens a quote (") that runs on into the rows below it. Close '
        "or remove that quote."
    )
