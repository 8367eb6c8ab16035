"""Loads each data set of a plan once, and puts it where training reads it."""

import dataclasses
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

    Attributes:
        cached: The folders and files of the cache that the loaded data need.
    """

    def __init__(self, mesh: Mesh, budget: int | None) -> None:
        self._mesh, self._left = mesh, device_budget(mesh) if budget is None else budget
        # Reading a table has already taken more of a lone CPU's memory than keeping it does.
        self._streams_tables = budget is not None or mesh.is_multi_process or not on_cpu(mesh)
        self._tables: dict[DataOptions, Table] = {}
        # Sets that differ only in their labels share their pixels, and their frozen features.
        self._resident: dict[Path, Any] = {}
        self._frozen: dict[Hashable, tuple[Any, Layout]] = {}
        self.cached: set[Path] = set()

    def load(self, options: DataOptions) -> Table:
        if options not in self._tables:
            if isinstance(options, ImageOptions):
                table = self._freeze(options) if options.frozen else self._images(options)
            else:
                table = self._columns(options)
            self._tables[options] = table
        return self._tables[options]

    def _columns(self, options: DataOptions) -> Table:
        if (
            self._streams_tables
            and type(options) is UserTable
            and all(map(Path.is_file, options.files.values()))
        ):
            folder = stored_table.folder_of(options)
            table = stored_table.read(folder) if folder.exists() else load_table(options)
            if table.features.nbytes > self._left:
                stored_table.write(table, folder)
                self.cached.add(folder)
                return stored_table.read(folder)
            self._left -= table.features.nbytes
        else:
            table = load_table(options)
        return dataclasses.replace(table, features=replicate(table.features, self._mesh))

    def _images(self, options: ImageOptions) -> Table:
        table = load_table(options)
        store: ImageStore = table.features
        self.cached |= {store.folder, store.folder.with_name("records")}
        if store.folder not in self._resident and store.nbytes <= self._left:
            self._left -= store.nbytes
            self._resident[store.folder] = replicate(store.load(), self._mesh)
        return dataclasses.replace(table, features=self._resident.get(store.folder, store))

    def _freeze(self, options: ImageOptions) -> Table:
        table, weights = load_table(options), pretrained.find(options.frozen)
        self.cached |= {weights, table.features.folder, table.features.folder.with_name("records")}
        also = table.sensitive if options.sensitive_as_input else {}
        if (key := options if also else (table.features.folder, weights)) not in self._frozen:
            features, layout = frozen_features(table.features, weights, also)
            self._frozen[key] = replicate(features, self._mesh), layout
        features, layout = self._frozen[key]
        sha256 = digest(table.sha256, sha256_of(weights))
        return dataclasses.replace(table, features=features, layout=layout, sha256=sha256)
