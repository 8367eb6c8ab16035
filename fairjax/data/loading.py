"""Loads any data set from its options."""

import dataclasses
import tempfile
from pathlib import Path
from typing import cast

import pyarrow as pa

from fairjax.data.columns import is_flat
from fairjax.data.images.options import ImageOptions
from fairjax.data.images.table import read_images
from fairjax.data.raw import sha256_of
from fairjax.data.sources import DataOptions, FrameTable, TableOptions, UserTable
from fairjax.data.table import Table, read_table
from fairjax.errors import InputError


def load_table(options: DataOptions) -> Table:
    """Reads and checks a data set."""
    if isinstance(options, ImageOptions):
        return read_images(options)
    if isinstance(options, FrameTable):
        return _read_frame(options)
    return read_table(cast(TableOptions, options))


def _read_frame(options: FrameTable) -> Table:
    """By way of a Parquet file, so that a frame is understood and checked as a file is."""
    import pyarrow.csv
    import pyarrow.parquet

    frame = options.frame()
    with tempfile.TemporaryDirectory() as folder:
        file, text = Path(folder, "frame.parquet"), Path(folder, "frame.csv")
        try:
            columns = pa.table(frame)
            pyarrow.parquet.write_table(columns, file)
            # This is what is hashed, as Parquet's bytes change with the version that wrote them.
            flat = [place for place, kind in enumerate(columns.schema.types) if is_flat(kind)]
            pyarrow.csv.write_csv(columns.select(flat), text)
        except (pa.ArrowException, TypeError, ValueError) as error:
            raise InputError(
                f"The frame() of {options.name!r} gave no table: {str(error).rstrip('.')}. Return "
                "a DataFrame or a dict of columns, each of one type and all of one length."
            ) from None
        if not columns.num_rows:
            raise InputError(f"The frame() of {options.name!r} has no rows. Check its options.")
        shared = {key: getattr(options, key) for key in TableOptions.model_fields}
        table = read_table(UserTable.model_construct(path=file, **shared))
        split = options.fixed_split(table.row_ids)
        return dataclasses.replace(table, sha256=sha256_of(text), fixed_split=split)
