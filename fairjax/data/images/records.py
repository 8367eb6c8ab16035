"""Keeps a set's encoded images as a TFDS data set in ArrayRecord files."""

import collections
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

NAME = "name"  # The column of an index that names each image.


class Example(NamedTuple):
    name: str
    image: bytes  # In any format that Pillow reads.
    attributes: Mapping[str, Any]


def write_records(examples: Callable[[], Iterable[Example]], folder: Path) -> pa.Table:
    """Writes the images in their order, and returns the index of their names and attributes."""
    from fairjax.data.images.builder import EncodedImages

    index = collections.defaultdict(list)

    def records() -> Iterator[tuple[int, dict[str, Any]]]:
        for position, (name, image, attributes) in enumerate(examples()):
            for column, value in {NAME: name, **attributes}.items():
                index[column].append(value)
            record = {"name": name, "image": image}
            yield position, record
            record.clear()  # TFDS keeps every record that it has written, to count them at the end.

    EncodedImages(records, folder).prepare()
    return pa.table(index)


def read_records(folder: Path) -> Any:
    """The images that `write_records` wrote, still encoded, as a Grain data set."""
    from fairjax.data.images.builder import EncodedImages, read_images

    return read_images(EncodedImages.open(folder), "image")
