"""Joins the files of a table that comes already split."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairjax.data.columns import Decimal, find_column, is_flat
from fairjax.data.files import Columns
from fairjax.data.roles import Roles
from fairjax.data.sources import TableOptions
from fairjax.errors import InputError, listing


def read_files(
    options: TableOptions, files: Mapping[int, Path]
) -> tuple[Columns, np.ndarray | None]:
    """The first file's columns, with the rows of all; and of several files, each row's split."""
    parts = [options.read(path) for path in files.values()]
    if len(parts) == 1:
        return parts[0], None
    if len(marks := {part.decimal for part in parts} - {None}) > 1:
        raise InputError(
            f"The files {listing(files.values())} differ in their decimal mark. Save them alike."
        )
    decimal = next(iter(marks), None)
    sizes = [len(next(iter(part.values.values()))) for part in parts]
    roles = Roles.find(options, parts[0].values)
    unread = set(roles.drop) - {roles.label, *roles.sensitive, *roles.bookkeeping.values()}
    joined = {}
    for name, first in parts[0].values.items():
        if name in unread:
            pieces = [pa.chunked_array([pa.nulls(sum(sizes))])]
        elif name == roles.bookkeeping.get("sample_weight"):  # Only training rows have one.
            pieces = [first, pa.chunked_array([pa.nulls(sum(sizes[1:]), first.type)])]
        else:
            pieces = [_find(name, *file) for file in zip(files.values(), parts, strict=True)]
        joined[name] = _concatenate(name, pieces, decimal)
    return Columns(joined, decimal), np.repeat(np.array(list(files), np.int8), sizes)


def _find(name: str, path: Path, part: Columns) -> pa.ChunkedArray:
    return part.values[name if name in part.values else find_column(name, part.values, str(path))]


def _concatenate(name: str, pieces: Sequence[pa.ChunkedArray], decimal: Decimal) -> pa.ChunkedArray:
    """As text if their types differ, so that the whole column is judged as one file's would be."""
    if not all(is_flat(piece.type) for piece in pieces):
        raise InputError(f"Column {name!r} holds lists or bytes. List it under data.drop.")
    if len({piece.type for piece in pieces}) > 1:
        pieces = [_as_text(piece, decimal) for piece in pieces]
    return pa.chunked_array([chunk for piece in pieces for chunk in piece.chunks], pieces[0].type)


def _as_text(column: pa.ChunkedArray, decimal: Decimal) -> pa.ChunkedArray:
    text = column.cast(pa.large_string())
    if pa.types.is_floating(column.type) or pa.types.is_decimal(column.type):
        return pc.replace_substring(text, ".", decimal or ".")
    return text
