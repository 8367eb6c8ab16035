"""A table too large for the devices, kept encoded in the cache and read a batch at a time."""

from pathlib import Path

import numpy as np
from pydantic import BaseModel

import fairjax
from fairjax.data.bookkeeping import Bookkeeping
from fairjax.data.cache import cache_folder, make_once
from fairjax.data.columns import Categories
from fairjax.data.images.content import content_hash, digest
from fairjax.data.layout import Layout
from fairjax.data.roles import Summary
from fairjax.data.sources import UserTable
from fairjax.data.table import Table
from fairjax.errors import InputError

_FORMAT = 2
_PATHS = {"path", "validation_path", "test_path"}
_AS_THEY_ARE = ("layout", "positive", "sha256", "notices", "summary")


class _Description(BaseModel):
    layout: Layout
    classes: tuple[str, ...]
    positive: int | None
    groups: dict[str, tuple[str, ...]]
    sha256: str
    notices: tuple[str, ...]
    summary: Summary


def folder_of(options: UserTable) -> Path:
    """Where the table is or would be."""
    files = {str(part): path for part, path in options.files.items()}
    content = content_hash(files, cache_folder() / "tables" / "hashes")
    reading = options.model_dump(mode="json", exclude=_PATHS, warnings=False)
    return cache_folder() / "tables" / digest(fairjax.__version__, _FORMAT, content, reading)[:24]


def write(table: Table, folder: Path) -> None:
    def fill(partial: Path) -> None:
        partial.chmod(0o700)  # It holds the rows.
        np.save(partial / "features.npy", table.features)
        groups = (column.codes for column in table.sensitive.values())
        np.savez(partial / "columns.npz", table.row_ids, table.labels.codes, *groups)
        given = {key: v for key, v in table.bookkeeping._asdict().items() if v is not None}
        np.savez(partial / "bookkeeping.npz", **given)
        description = _Description(
            classes=table.labels.names,
            groups={name: column.names for name, column in table.sensitive.items()},
            **{key: getattr(table, key) for key in _AS_THEY_ARE},
        )
        (partial / "table.json").write_text(description.model_dump_json(), "utf-8")

    make_once(folder, fill)


def read(folder: Path) -> Table:
    """Its features are a memory map."""
    try:
        stored = _Description.model_validate_json((folder / "table.json").read_bytes())
        features = np.load(folder / "features.npy", mmap_mode="r")
        with np.load(folder / "columns.npz") as file:
            row_ids, labels, *groups = file.values()
        with np.load(folder / "bookkeeping.npz") as file:
            bookkeeping = Bookkeeping(**file)
    except EOFError, FileNotFoundError, ValueError:
        raise InputError(f"The cache {folder} is damaged. Remove it to have it rebuilt.") from None
    sensitive = {
        name: Categories(codes, names)
        for (name, names), codes in zip(stored.groups.items(), groups, strict=True)
    }
    return Table(
        features,
        labels=Categories(labels, stored.classes),
        sensitive=sensitive,
        row_ids=row_ids,
        bookkeeping=bookkeeping,
        **{key: getattr(stored, key) for key in _AS_THEY_ARE},
    )
