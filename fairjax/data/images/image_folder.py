"""A user's image files, with a table of their names, labels and attributes."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
from pydantic import model_validator

from fairjax.data.bookkeeping import parse_split
from fairjax.data.columns import find_column, parse_categories
from fairjax.data.files import read_columns
from fairjax.data.images.options import Annotations, ImageOptions, Source
from fairjax.data.images.originals import check_listed
from fairjax.data.images.records import Example, write_records
from fairjax.data.labels import find_label_and_sensitive
from fairjax.data.sources import Split
from fairjax.errors import InputError


class ImageFolder(ImageOptions):
    """The images that a CSV or Parquet file lists."""

    name: str = "image_folder"
    path: Path
    file: str = "file"  # The column of paths, which start from `images`.
    images: Path = Path()  # From the table's folder.
    split_column: str | None = None
    split: Split = (0.6, 0.2, 0.2)

    @model_validator(mode="before")
    @classmethod
    def _default_split(cls, values: Any) -> Any:
        return {"split": "official"} | dict(values) if values.get("split_column") else values

    @model_validator(mode="after")
    def _check_official(self) -> Self:
        if self.split == "official" and not self.split_column:
            raise ValueError("an official split needs split_column. Name it, or give three shares")
        if self.split != "official" and self.split_column:
            raise ValueError("split and split_column both say how to split. Remove one of them")
        return self

    def source(self) -> Source:
        as_text = (self.file, self.split_column or self.file, *self.sensitive)
        columns = read_columns(self.path, self.label, as_text, None).values
        listed, needed = self._listed_files(columns)
        folder = self.path.parent / self.images.expanduser()
        # In order of name, so that sorting or relabelling the table leaves the cache valid.
        files = {name: folder / name for name in sorted(set(listed)) if (folder / name).is_file()}
        absent = sorted(needed - files.keys())
        check_listed(absent, self.path, folder, "Check data.images, or remove those rows")

        places = {name: place for place, name in enumerate(files)}
        repeats = sum(name in files for name in listed) - len(files)
        notice = f"{repeats:,} rows repeat another row's file, which may then be in two splits."
        known = Annotations(
            columns,
            self._fixed_split(columns),
            images=np.array([places.get(name, -1) for name in listed]),
            notices=(notice,) if repeats else (),
        )
        build = partial(
            write_records, lambda: (Example(n, file.read_bytes(), {}) for n, file in files.items())
        )
        return Source(folder, files, build, lambda _: known, label_file=self.path)

    def _listed_files(self, columns: Mapping[str, pa.ChunkedArray]) -> tuple[list[str], set[str]]:
        """Each row's file, and those of the rows that have a label."""
        label, _ = find_label_and_sensitive(self, columns)
        file = find_column(self.file, columns, "data.file")
        listed = ["" if name is None else str(name).strip() for name in columns[file].to_pylist()]
        listed = [name and Path(name).as_posix() for name in listed]  # `./a.png` is `a.png`.
        labelled = np.flatnonzero(~parse_categories(label, columns[label]).missing())
        if not len(labelled):
            raise InputError(f"{self.path} is empty: no row has a {label!r}. Check data.path.")
        for row in labelled.tolist():
            if not listed[row]:
                raise InputError(
                    f"Data row {row + 1:,} of {self.path} has no {file!r}. Fill it in or remove it."
                )
        return listed, {listed[row] for row in labelled.tolist()}

    def _fixed_split(self, columns: Mapping[str, pa.ChunkedArray]) -> np.ndarray | None:
        if self.split != "official" or not self.split_column:
            return None
        name = find_column(self.split_column, columns, "data.split_column")
        return parse_split(name, columns[name])
