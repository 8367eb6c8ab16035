"""Loads any data set from its options."""

from typing import cast

from fairjax.data.images.options import ImageOptions
from fairjax.data.images.table import read_images
from fairjax.data.sources import DataOptions, TableOptions
from fairjax.data.table import Table, read_table


def load_table(options: DataOptions) -> Table:
    """Reads and checks a data set."""
    if isinstance(options, ImageOptions):
        return read_images(options)
    return read_table(cast(TableOptions, options))
