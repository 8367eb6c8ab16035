"""Takes the columns to audit from a file or from a frame."""

import contextlib
import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from fairjax.data.columns import Decimal, fold
from fairjax.data.files import Columns, read_columns
from fairjax.errors import InputError

PROBABILITY = "probability_"  # `predict` writes one such column for each class.

# The readers speak of a config's keys. They also quote faulty rows, which may name a person.
_REWORDINGS = (
    (r"(Expected \d+ columns, got \d+): .*(\. Mend)", r"\1\2"),
    # A "header" with numbers in it is a row of data.
    (r"(no column .*)Choose from .*'-?\d[\d.,]*'.*", r"\1Check the name, and the file's header."),
    (r"(data row [\d,]+) has .*(\. (Correct|Use one))", r"\1 does not\2"),
    (r", or list the column under data\.\w+( or data\.\w+)?", ""),
    (r"List it under data\.drop", "Name another column"),
    (r"(?<= )data\.path\b", "--input"),
    (r"(?<= )data\.(decimal|sheet)\b", r"--\1"),
)


@contextlib.contextmanager
def in_the_words_of_audit(option: str) -> Iterator[None]:
    """Rewords the readers' errors. `option` names the column by which the header is found."""
    try:
        yield
    except InputError as error:
        message = re.sub(r"(?<!\S)data\.label\b", option, str(error))
        for pattern, replacement in _REWORDINGS:
            message = re.sub(pattern, replacement, message, flags=re.DOTALL)
        raise InputError(message) from None


def load(
    data: Any,
    header: str,
    texts: Collection[str],
    numbers: Collection[str],
    decimal: Decimal,
    sheet: str | None,
) -> Columns:
    """All columns of a file, whose header holds `header`. Of a frame, only those named are real."""
    if isinstance(data, str | os.PathLike):
        return read_columns(Path(data), header, texts, decimal, sheet)
    wanted = {fold(name) for name in (header, *texts, *numbers)}
    try:
        names = data.column_names if isinstance(data, pa.Table) else getattr(data, "columns", data)
        # The others may hold what Arrow cannot, and are needed only to suggest a name.
        values = {
            str(name): _column(data[name])
            if (key := fold(str(name))) in wanted or key.startswith(PROBABILITY)
            else None
            for name in names
        }
        pa.table({name: column for name, column in values.items() if column is not None})
    except (pa.ArrowException, TypeError, ValueError, LookupError):
        raise InputError(
            "The data is not a table. Give a path, a DataFrame or a dict of columns, each of one "
            "type and all of one length."
        ) from None
    return Columns(values, decimal or ".")


def _column(values: Any) -> pa.ChunkedArray:
    array = values if isinstance(values, pa.ChunkedArray) else pa.array(values, from_pandas=True)
    return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])
