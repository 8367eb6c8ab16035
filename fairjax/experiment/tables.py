"""Loads each data set of a plan once, and puts it where training reads it."""

import dataclasses
import math
from collections.abc import Hashable
from pathlib import Path
from typing import Any

from jax.sharding import Mesh

from fairjax.data import (
    DataOptions,
    ImageOptions,
    ImageStore,
    Layout,
    Table,
    load_table,
    stored_table,
)
from fairjax.data.images.content import digest
from fairjax.data.raw import sha256_of
from fairjax.data.sources import UserTable
from fairjax.engine import device_budget, replicate
from fairjax.engine.mesh import on_cpu
from fairjax.experiment.frozen import frozen_features
from fairjax.models import pretrained


class Tables:
    """Data go to every device for as long as `budget` bytes last, and are otherwise streamed.

    By default a CPU keeps every table, as reading one has taken more memory than that already.
    """

    def __init__(self, mesh: Mesh, budget: int | None) -> None:
        self._mesh, self._left = mesh, device_budget(mesh) if budget is None else budget
        self._for_a_table = math.inf if budget is None and on_cpu(mesh) else self._left
        self._tables: dict[DataOptions, Table] = {}
        # Sets that differ only in their labels share their pixels, and their frozen features.
        self._resident: dict[Path, Any] = {}
        self._frozen: dict[Hashable, tuple[Any, Layout]] = {}

    def load(self, options: DataOptions) -> Table:
        if options not in self._tables:
            if isinstance(options, ImageOptions):
                table = self._freeze(options) if options.frozen else self._images(options)
            else:
                table = self._columns(options)
            self._tables[options] = table
        return self._tables[options]

    def _columns(self, options: DataOptions) -> Table:
        may_stream = type(options) is UserTable and self._for_a_table < math.inf
        folder = stored_table.folder_of(options) if may_stream else None  # type: ignore[arg-type]
        table = stored_table.open_stored(folder) if folder and folder.exists() else load_table(options)
        if folder and table.features.nbytes > self._for_a_table:
            stored_table.store(table, folder)
            return stored_table.open_stored(folder)
        self._for_a_table -= table.features.nbytes
        return dataclasses.replace(table, features=replicate(table.features, self._mesh))

    def _images(self, options: ImageOptions) -> Table:
        table = load_table(options)
        store: ImageStore = table.features
        if store.folder not in self._resident and store.nbytes <= self._left:
            self._left -= store.nbytes
            self._resident[store.folder] = replicate(store.load(), self._mesh)
        return dataclasses.replace(table, features=self._resident.get(store.folder, store))

    def _freeze(self, options: ImageOptions) -> Table:
        table, weights = load_table(options), pretrained.find(options.frozen)
        also = table.sensitive if options.sensitive_as_input else {}
        if (key := options if also else (table.features.folder, weights)) not in self._frozen:
            features, layout = frozen_features(table.features, weights, also)
            self._frozen[key] = replicate(features, self._mesh), layout
        features, layout = self._frozen[key]
        sha256 = digest(table.sha256, sha256_of(weights))
        return dataclasses.replace(table, features=features, layout=layout, sha256=sha256)
