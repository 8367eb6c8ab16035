"""Takes the columns to audit from a file or from a frame."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

import pyarrow as pa

from fairjax.data.columns import Decimal, fold, to_column
from fairjax.data.files import Columns, read_columns
from fairjax.errors import InputError, Terms

PROBABILITY = "probability_"  # `predict` writes one such column for each class.

# An audit's messages quote no cell, as it may name a person.
TERMS = Terms("--label", "--sensitive", "--cut", "--decimal", "--sheet", quotes_cells=False)


def load(
    data: Any,
    header: str,
    option: str,
    texts: Collection[str],
    numbers: Collection[str],
    decimal: Decimal,
    sheet: str | None,
) -> Columns:
    """All columns of a file, whose header has the column `header`, which `option` named.

    Of a frame, only those that are named are real.
    """
    if isinstance(data, str | os.PathLike):
        return read_columns(Path(data), header, texts, decimal, sheet, TERMS._replace(label=option))
    wanted = {fold(name) for name in (header, *texts, *numbers)}
    try:
        names = data.column_names if isinstance(data, pa.Table | pa.RecordBatch) else None
        names = names or (data.columns if hasattr(data, "columns") else data.keys())
        # The others may hold what Arrow cannot, and are needed only to suggest a name.
        values = {
            str(name): to_column(data[name])
            if (key := fold(str(name))) in wanted or key.startswith(PROBABILITY)
            else None
            for name in names
        }
        pa.table({name: column for name, column in values.items() if column is not None})
    except pa.ArrowException, TypeError, ValueError, LookupError, AttributeError:
        raise InputError(
            "The data is not a table. Give a path, a DataFrame or a dict of columns, each of one "
            "type and all of one length."
        ) from None
    return Columns(values, decimal or ".")
