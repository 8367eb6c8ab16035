"""Any TFDS set that is already prepared in ArrayRecord format."""

import collections
import os
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from fairjax.data.columns import find_column, parse_categories
from fairjax.data.images.options import Annotations, ImageOptions, Source
from fairjax.data.images.records import NAME
from fairjax.data.sources import NO_SPLIT, TEST, TRAIN, VALIDATION
from fairjax.errors import InputError, listing

_SEED = 0
_FEATURE = "feature:"  # Keeps the set's features apart from the index's own columns.


class PreparedTfds(ImageOptions):
    """Any TensorFlow Datasets image set that is already prepared in ArrayRecord format.

    Features are named by their keys, and nested ones like `attributes/Male`.
    """

    name: str = "tfds"
    dataset: str  # With a config and a version if need be: `name/config:1.0.0`.
    data_dir: Path | None = None
    image: str = "image"
    label: str = "label"

    @property
    def _root(self) -> Path:
        usual = os.environ.get("TFDS_DATA_DIR") or "~/tensorflow_datasets"
        return Path(self.data_dir or usual).expanduser().absolute()

    def source(self) -> Source:
        folder = self._root / self.dataset.partition(":")[0]
        paths = filter(Path.is_file, folder.rglob("*"))
        files = {path.relative_to(folder).as_posix(): path for path in paths}
        if not files:
            raise InputError(
                f"There is no TFDS set in {folder}. Prepare it with file_format='array_record', or "
                "check data.dataset and data.data_dir."
            )
        variant = f"{self.dataset} {self.image}"
        return Source(folder, files, self._index, self._annotate, self._images, variant)

    def _index(self, _: Path) -> pa.Table:
        from fairjax.data.images import builder

        prepared = builder.open_prepared(self.dataset, self._root)
        builder.find_image(prepared, self.image)
        index = collections.defaultdict(list)
        for split, place, scalars in builder.read_scalars(prepared):
            index[NAME].append(f"{split}[{place}]")
            index["split"].append(split)
            for key, value in scalars.items():
                index[_FEATURE + key].append(value or "")
        return pa.table(index)

    def _images(self, _: Path) -> Any:
        from fairjax.data.images import builder

        return builder.read_images(builder.open_prepared(self.dataset, self._root), self.image)

    def _annotate(self, index: pa.Table) -> Annotations:
        keys = [name for name in index.column_names if name.startswith(_FEATURE)]
        columns = {key.removeprefix(_FEATURE): index[key] for key in keys}
        if self.split != "official":
            return Annotations(columns)
        label = find_column(self.label, columns, "data.label")
        splits = parse_categories("split", index["split"])
        labels = parse_categories(label, columns[label])
        labelled = splits.take(~labels.missing()).without_unused().names
        held_out = [name for name in ("test", "validation") if name in labelled]
        if "train" not in labelled or not held_out:
            raise InputError(
                f"An official split needs labels in 'train', and in 'test' or 'validation', but "
                f"{self.dataset!r} has them in {listing(labelled) or 'no split'}. Set data.split "
                "to three shares."
            )
        parts = {"train": TRAIN} | dict(zip(held_out, (TEST, VALIDATION), strict=False))
        split = np.array([parts.get(name, NO_SPLIT) for name in splits.names])[splits.codes]
        if len(held_out) == 2:
            return Annotations(columns, split)
        train = np.random.default_rng(_SEED).permutation(np.flatnonzero(split == TRAIN))
        # Every tenth row in order of class, so that small classes get their share.
        split[train[np.argsort(labels.codes[train], kind="stable")][::10]] = VALIDATION
        notice = f"{held_out[0]!r} is the test split, and a tenth of 'train' is for validation."
        return Annotations(columns, split, notices=(notice,))
