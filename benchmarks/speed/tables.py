"""Generated tables of awkward shapes."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet


class Shape(NamedTuple):
    rows: int
    numbers: int = 20
    categories: int = 0  # Columns, each of 200 values.
    classes: int = 2
    groups: int = 2
    batch_size: int = 128

    def write(self, path: Path):
        """Saves the inputs, a label and a group as Parquet or CSV; returns the `data` section."""
        rng = np.random.default_rng(0)
        columns = {f"x{i}": rng.normal(size=self.rows).round(4) for i in range(self.numbers)}
        group = rng.integers(self.groups, size=self.rows)
        columns["x0"] = (columns["x0"] + group / self.groups).round(4)
        signal = columns["x0"] + columns["x1"] * columns["x2"] + rng.normal(size=self.rows)
        for i in range(self.categories):
            codes = rng.integers(200, size=self.rows)
            columns[f"c{i}"], signal = _names("v", codes), signal + rng.normal(0, 0.3, 200)[codes]
        label = signal.argsort().argsort() * self.classes // self.rows
        table = pa.table(columns | {"group": _names("g", group), "y": label})
        write = pyarrow.csv.write_csv if path.suffix == ".csv" else pyarrow.parquet.write_table
        write(table, path)
        return {"path": str(path), "label": "y", "sensitive": ["group"]}


def _names(prefix, codes):
    return pa.array([f"{prefix}{code}" for code in range(codes.max() + 1)]).take(codes)


SHAPES = {
    "Small": Shape(2_000),
    "Tall": Shape(300_000),
    "Wide": Shape(10_000, numbers=2_000),
    "Categories": Shape(30_000, numbers=5, categories=10),
    "Classes": Shape(50_000, classes=100),
    "Groups": Shape(50_000, groups=100),
    "Tiny batches": Shape(10_000, batch_size=4),
    "Huge batches": Shape(300_000, batch_size=32_768),
}
