"""The cache of a set: its records and index once, and its pixels once for each size."""

import importlib.util
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from fairjax.data.cache import cache_folder, make_once
from fairjax.data.images.content import content_hash, digest
from fairjax.data.images.options import Source
from fairjax.data.images.records import NAME
from fairjax.data.images.store import PIXELS, ImageStore
from fairjax.errors import InputError, listing

_FORMAT = 1  # Raise it when the same files would give another index or other pixels.
_INDEX = "index.arrow"
_LIBRARIES = ("array_record", "grain", "tensorflow_datasets")


class Prepared(NamedTuple):
    folder: Path
    index: pa.Table
    sha256: str  # Of the source's files.


def prepare_records(name: str, source: Source) -> Prepared:
    root = cache_folder().absolute() / "images"
    sha256 = content_hash(source.files, root / "hashes")
    folder = root / f"{name}-{digest(_FORMAT, sha256, source.variant)[:24]}"

    def fill(partial: Path) -> None:
        _require_libraries()
        index = source.build(partial)
        with pa.ipc.new_file(str(partial / _INDEX), index.schema) as file:
            file.write(index)
        if content_hash(source.files, root / "hashes") != sha256:
            raise InputError(f"{source.location} changed while it was being read. Try again.")

    make_once(folder / "records", fill)
    with pa.ipc.open_file(pa.memory_map(str(folder / "records" / _INDEX))) as file:
        return Prepared(folder, file.read_all(), sha256)


def prepare_pixels(source: Source, prepared: Prepared, size: int) -> ImageStore:
    def fill(partial: Path) -> None:
        _require_libraries()
        from fairjax.data.images.decode import write_pixels

        images, names = source.read(prepared.folder / "records"), prepared.index[NAME].to_pylist()
        write_pixels(images, names, source.location, size, partial / PIXELS)

    folder = prepared.folder / f"{size}px"
    make_once(folder, fill)
    return ImageStore.open(folder, len(prepared.index), size)


def _require_libraries() -> None:
    if missing := [name for name in _LIBRARIES if not importlib.util.find_spec(name)]:
        raise InputError(
            f"Preparing an image set needs {listing(missing)}, and ArrayRecord has no build for "
            "Windows. Use WSL there, or run the command with --prepare on Linux or macOS and copy "
            f"its cache to {cache_folder()}. Elsewhere, install fairjax again."
        )
