"""Loads each data set of a plan once, and puts it where training reads it."""

import dataclasses
from pathlib import Path
from typing import Any

from jax.sharding import Mesh

from fairjax.data import DataOptions, ImageOptions, ImageStore, Table, load_table
from fairjax.engine import replicate
from fairjax.experiment.frozen import freeze


class Tables:
    """Columns go to every device. So do images, for as long as `image_bytes` last."""

    def __init__(self, mesh: Mesh, image_bytes: int) -> None:
        self._mesh, self._image_bytes = mesh, image_bytes
        self._tables: dict[DataOptions, Table] = {}
        self._resident: dict[Path, Any] = {}  # Sets that differ in their labels share the pixels.

    def load(self, options: DataOptions) -> Table:
        if options not in self._tables:
            table = load_table(options)
            if isinstance(options, ImageOptions) and options.frozen:
                table = freeze(table, options, self._mesh)
            self._tables[options] = dataclasses.replace(table, features=self._place(table.features))
        return self._tables[options]

    def _place(self, features: Any) -> Any:
        if not isinstance(features, ImageStore):
            return replicate(features, self._mesh)
        if features.folder not in self._resident and features.nbytes <= self._image_bytes:
            self._image_bytes -= features.nbytes
            self._resident[features.folder] = replicate(features.load(), self._mesh)
        return self._resident.get(features.folder, features)
