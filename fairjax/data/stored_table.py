"""A table too large for the devices, kept encoded in the cache and read a batch at a time."""

from pathlib import Path

import numpy as np
from pydantic import BaseModel

import fairjax
from fairjax.data.cache import cache_folder, make_once
from fairjax.data.columns import Categories
from fairjax.data.images.content import content_hash, digest
from fairjax.data.layout import Layout
from fairjax.data.sources import UserTable
from fairjax.data.table import Table
from fairjax.errors import InputError


class _Description(BaseModel):
    layout: Layout
    classes: tuple[str, ...]
    positive: int | None
    groups: dict[str, tuple[str, ...]]
    sha256: str
    notices: tuple[str, ...]


def folder_of(options: UserTable) -> Path:
    """Where the table is or would be."""
    content = content_hash({"": options.file}, cache_folder() / "tables" / "hashes")
    reading = options.model_dump(mode="json", exclude={"path"}, warnings=False)
    return cache_folder() / "tables" / digest(fairjax.__version__, content, reading)[:24]


def write(table: Table, folder: Path) -> None:
    def fill(partial: Path) -> None:
        partial.chmod(0o700)  # It holds the rows.
        np.save(partial / "features.npy", table.features)
        groups = (column.codes for column in table.sensitive.values())
        np.savez(partial / "columns.npz", table.row_ids, table.labels.codes, *groups)
        description = _Description(
            classes=table.labels.names,
            groups={name: column.names for name, column in table.sensitive.items()},
            **{key: getattr(table, key) for key in ("layout", "positive", "sha256", "notices")},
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
    except (EOFError, FileNotFoundError, ValueError):
        raise InputError(f"The cache {folder} is damaged. Remove it to have it rebuilt.") from None
    sensitive = {
        name: Categories(codes, names)
        for (name, names), codes in zip(stored.groups.items(), groups, strict=True)
    }
    classes = Categories(labels, stored.classes)
    described = (stored.layout, classes, stored.positive, sensitive, stored.sha256)
    return Table(features, *described, row_ids=row_ids, notices=stored.notices)
