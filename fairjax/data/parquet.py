"""Reads a Parquet file, with the index that pandas may have saved in it."""

import functools
import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

_PART_VALUES = 1 << 22


class ParquetTable:
    """Pandas saves an evenly spaced index as a mere note. Here it is a column, as any other is.

    Attributes:
        schema: With that column last, unless it only counts the rows from 0 and has no name.
        index: The names of the columns that are pandas' index.
    """

    def __init__(self, path: Path) -> None:
        import pyarrow.parquet

        self._open = functools.partial(pyarrow.parquet.ParquetFile, path)
        with self._open() as file:
            self.schema, rows = file.schema_arrow, range(file.metadata.num_rows)
        notes, self._ranges = self.schema.pandas_metadata or {}, {}
        self.index = notes.get("index_columns", [])
        match self.index:
            case [{"name": name, "start": start, "stop": stop, "step": step}]:
                values = range(start, stop, step)
                if len(values) == len(rows) and (name is not None or values != rows):
                    field = "__index_level_0__" if name in (None, *self.schema.names) else str(name)
                    self._ranges[field], self.index[0] = values, field
                    types = dict.fromkeys(("pandas_type", "numpy_type"), "int64")
                    notes["columns"] += [dict(name=name, field_name=field, metadata=None, **types)]
                    metadata = self.schema.metadata | {b"pandas": json.dumps(notes)}
                    self.schema = pa.schema([*self.schema, (field, pa.int64())], metadata)

    def columns(self, names: list[str]) -> list[pa.ChunkedArray]:
        # One at a time, so that the file and its contents are never in memory together.
        with self._open() as file:
            return [
                _column(self._ranges[name]) if name in self._ranges else file.read([name])[0]
                for name in names
            ]

    def parts(self) -> Iterator[pa.Table]:
        end = 0
        # Buffered, or a whole row group would be read at once.
        with self._open(buffer_size=1 << 20, pre_buffer=False) as file:
            for batch in file.iter_batches(max(_PART_VALUES // len(self.schema), 1)):
                rows = slice(end, end := end + len(batch))
                index = [_column(values[rows]) for values in self._ranges.values()]
                yield pa.table([*batch.columns, *index], self.schema.names)


def _column(values: range) -> pa.ChunkedArray:
    return pa.chunked_array([np.arange(values.start, values.stop, values.step)])
