"""All use of TFDS. Importing it is slow, so only a preparation imports this module."""

import contextlib
import functools
import io
import operator
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import grain
import tensorflow_datasets as tfds
from tensorflow_datasets.core.dataset_builder import ShardBasedBuilder

from fairjax.errors import InputError, suggest

Records = Callable[[], Iterator[tuple[int, dict[str, Any]]]]


class EncodedImages(ShardBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
    """A set's image files, unchanged and in order."""

    # A generator-based builder would sort all records in memory to keep their order.
    VERSION = tfds.core.Version("1.0.0")

    def __init__(self, records: Records, folder: Path) -> None:
        self._records = records
        super().__init__(data_dir=folder, file_format="array_record")

    @classmethod
    def open(cls, folder: Path) -> Any:
        return tfds.builder_from_directory(folder / cls.name / str(cls.VERSION))

    def prepare(self) -> None:
        with contextlib.redirect_stdout(io.StringIO()):  # TFDS would announce a download.
            self.download_and_prepare(
                download_config=tfds.download.DownloadConfig(try_download_gcs=False)
            )

    def _info(self) -> Any:
        features = {"name": tfds.features.Text(), "image": tfds.features.Image()}
        return tfds.core.DatasetInfo(builder=self, features=tfds.features.FeaturesDict(features))

    def _shard_iterators_per_split(self, dl_manager: Any) -> dict[str, list[Records]]:
        return {"images": [self._records]}


def open_prepared(name: str, data_dir: Path) -> Any:
    """A set that is already on disk. Unlike `tfds.builder`, this consults no catalogue."""
    try:
        builder = tfds.core.read_only_builder.builder_from_files(name, data_dir=data_dir)
    except tfds.core.DatasetNotFoundError, ValueError:
        raise InputError(
            f"{data_dir} holds no prepared TFDS set {name!r}. Write data.dataset as name, "
            "name/config or name/config:version, after the folders there."
        ) from None
    if builder.info.file_format != tfds.core.FileFormat.ARRAY_RECORD:
        raise InputError(
            f"{builder.data_dir} is not in ArrayRecord format. Prepare it again in another folder, "
            "with file_format='array_record'."
        )
    return builder


def read_images(builder: Any, key: str) -> Any:
    """One feature of all splits as a Grain data set: image files, or arrays of bytes."""
    feature = find_image(builder, key)
    encoded = isinstance(feature, tfds.features.Image)
    decoders = _nest({key: tfds.decode.SkipDecoding()}) if encoded else None
    splits = [
        _read(builder, name, {key: feature}, decoders) for name in sorted(builder.info.splits)
    ]
    return grain.MapDataset.concatenate(splits).map(functools.partial(_at, key))


def find_image(builder: Any, key: str) -> Any:
    images = {
        found: feature
        for found, feature in _flatten(builder.info.features)
        if isinstance(feature, tfds.features.Image | tfds.features.Tensor)
        and len(feature.shape) in (2, 3)
        and (feature.np_dtype == "uint8" or isinstance(feature, tfds.features.Image))
    }
    if key not in images:
        remedy = suggest(key, images) if images else "Choose a set that has images."
        raise InputError(f"data.image: {builder.name!r} has no image {key!r}. {remedy}")
    return images[key]


def read_scalars(builder: Any) -> Iterator[tuple[str, int, dict[str, str | None]]]:
    """Each record's split, its place there, and its single-valued features as text."""
    scalars = {
        key: feature
        for key, feature in _flatten(builder.info.features)
        if isinstance(feature, tfds.features.Tensor) and feature.shape == ()
    }
    for split in sorted(builder.info.splits):
        for place, record in enumerate(_read(builder, split, scalars, None)):
            yield split, place, {key: _text(scalars[key], _at(key, record)) for key in scalars}


def _read(builder: Any, split: str, features: dict[str, Any], decoders: Any) -> Any:
    # A data source cannot decode only some features, and the others may need TensorFlow.
    records = builder.as_data_source(
        split, deserialize_method=tfds.decode.DeserializeMethod.RAW_BYTES
    )
    parse = tfds.features.FeaturesDict(_nest(features)).deserialize_example_np
    return grain.MapDataset.source(records).map(functools.partial(parse, decoders=decoders))


def _text(feature: Any, value: Any) -> str | None:
    if isinstance(feature, tfds.features.ClassLabel):
        return feature.int2str(value) if value >= 0 else None  # -1 marks a withheld label.
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _flatten(features: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, feature in features.items():
        if isinstance(feature, tfds.features.FeaturesDict):
            yield from _flatten(feature, f"{prefix}{name}/")
        else:
            yield prefix + name, feature


def _nest(flat: dict[str, Any]) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for key, value in flat.items():
        *parents, last = key.split("/")
        node = nested
        for parent in parents:
            node = node.setdefault(parent, {})
        node[last] = value
    return nested


def _at(key: str, record: dict[str, Any]) -> Any:
    return functools.reduce(operator.getitem, key.split("/"), record)
