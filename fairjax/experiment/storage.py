"""Writes that a kill cannot leave half done."""

import csv
import functools
import io
import math
import os
import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

# Text that a spreadsheet would run as a formula.
_FORMULA = re.compile(r"(?![-+]\d+(\.\d+)?$)[-+=@\t\r]")


def write_atomically(path: Path, content: str | bytes, mode: int = 0o666) -> None:
    """The caller must hold the lock that covers `path`."""
    partial = path.with_name(f".{path.name}.partial")
    with open(partial, "wb", opener=functools.partial(os.open, mode=mode)) as file:
        file.write(content.encode() if isinstance(content, str) else content)
    partial.replace(path)


def remove_atomically(folder: Path) -> None:
    """Removes a folder, if it exists, so that no part of it stays under its name."""
    doomed = folder.with_name(f".{folder.name}.removed")
    shutil.rmtree(doomed, ignore_errors=True)
    if folder.exists():
        shutil.rmtree(folder.rename(doomed))


def to_csv(rows: Sequence[Mapping[str, Any]], columns: Iterable[str] | None = None) -> str:
    """Undefined values are left empty, and text stays text in a spreadsheet."""
    columns = list(columns or dict.fromkeys(key for row in rows for key in row))
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)
    return text.getvalue()


def numbers_to_csv(columns: Mapping[str, np.ndarray]) -> bytes:
    """For tables too long to write row by row."""
    sink = io.BytesIO()
    pyarrow.csv.write_csv(pa.table(columns), sink, pyarrow.csv.WriteOptions(quoting_header="none"))
    return sink.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return None if math.isnan(value) else value
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
