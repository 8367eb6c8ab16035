"""Writes that a kill cannot leave half done."""

import contextlib
import csv
import functools
import io
import math
import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from fairjax.paths import is_remote

_PARTIAL = ".fairjax-partial"
# Text that a spreadsheet would run as a formula.
_FORMULA = re.compile(r"(?![-+]\d+(\.\d+)?$)[-+=@\t\r]")


def write_atomically(path: Path, content: str | bytes, mode: int = 0o666) -> None:
    """Of several writers at once, one wins whole. A kill may leave something to `sweep`."""
    data = content.encode() if isinstance(content, str) else content
    if is_remote(path):  # An object appears only once it is complete.
        path.write_bytes(data)
        return
    with replacing(path, mode) as file:
        file.write(data)


@contextlib.contextmanager
def replacing(path: Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    """Yields a new local file, which takes the name `path` if the block ends well."""
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}{_PARTIAL}")
    try:
        with open(partial, "xb", opener=functools.partial(os.open, mode=mode)) as file:
            yield file
        partial.replace(path)
    except BaseException:
        partial.unlink(missing_ok=True)
        raise


def write_if_changed(path: Path, text: str) -> None:
    if not (path.exists() and path.read_bytes() == text.encode()):
        write_atomically(path, text)


def sweep(folder: Path) -> None:
    """Removes what killed writers left in a folder that no one else is writing to."""
    if not is_remote(folder):
        for partial in folder.glob(f".*{_PARTIAL}"):
            partial.unlink(missing_ok=True)


def make_private(folder: Path) -> None:
    """Makes a folder that only its owner can open. In a bucket, the bucket's rules apply."""
    if not is_remote(folder):
        folder.mkdir(0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)


def remove_atomically(folder: Path) -> None:
    """Removes a folder, if it exists, so that no part of it stays under its name.

    A bucket cannot rename a folder, and so loses its objects one by one.
    """
    if is_remote(folder):
        folder.rmtree(missing_ok=True)  # type: ignore[attr-defined]
        return
    shutil.rmtree(doomed := _doomed(folder), ignore_errors=True)
    if folder.exists():
        shutil.rmtree(folder.rename(doomed))


def is_removed(folder: Path) -> bool:
    """Whether nothing is left of it, under any name."""
    return not (folder.exists() or _doomed(folder).exists())


def _doomed(folder: Path) -> Path:
    return folder.with_name(f".{folder.name}.removed")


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
