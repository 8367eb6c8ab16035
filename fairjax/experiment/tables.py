"""Loads each data set of a plan once, and puts it where training reads it."""

import dataclasses
from collections.abc import Hashable
from pathlib import Path
from typing import Any

from jax.sharding import Mesh

from fairjax.data import DataOptions, ImageOptions, ImageStore, Layout, Table, load_table
from fairjax.data.images.content import digest
from fairjax.data.raw import sha256_of
from fairjax.engine import replicate
from fairjax.experiment.frozen import frozen_features
from fairjax.models import pretrained


class Tables:
    """Columns go to every device. So do images, for as long as `image_bytes` last."""

    def __init__(self, mesh: Mesh, image_bytes: int) -> None:
        self._mesh, self._image_bytes = mesh, image_bytes
        self._tables: dict[DataOptions, Table] = {}
        # Sets that differ only in their labels share their pixels, and their frozen features.
        self._resident: dict[Path, Any] = {}
        self._frozen: dict[Hashable, tuple[Any, Layout]] = {}

    def load(self, options: DataOptions) -> Table:
        if options not in self._tables:
            table = load_table(options)
            if isinstance(options, ImageOptions) and options.frozen:
                table = self._freeze(table, options)
            self._tables[options] = dataclasses.replace(table, features=self._place(table.features))
        return self._tables[options]

    def _freeze(self, table: Table, options: ImageOptions) -> Table:
        weights = pretrained.find(options.frozen)
        also = table.sensitive if options.sensitive_as_input else {}
        if (key := options if also else (table.features.folder, weights)) not in self._frozen:
            features, layout = frozen_features(table.features, weights, also, self._mesh)
            self._frozen[key] = replicate(features, self._mesh), layout
        features, layout = self._frozen[key]
        sha256 = digest(table.sha256, sha256_of(weights))
        return dataclasses.replace(table, features=features, layout=layout, sha256=sha256)

    def _place(self, features: Any) -> Any:
        if not isinstance(features, ImageStore):
            return replicate(features, self._mesh)
        if features.folder not in self._resident and features.nbytes <= self._image_bytes:
            self._image_bytes -= features.nbytes
            self._resident[features.folder] = replicate(features.load(), self._mesh)
        return self._resident.get(features.folder, features)
