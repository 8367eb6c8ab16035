"""From files to one table of numbers or images, and from a seed to its splits."""
# ruff: noqa: F401

from typing import TYPE_CHECKING

from fairjax import lazy

if TYPE_CHECKING:
    from fairjax.data.cache import cache_folder
    from fairjax.data.columns import Categories
    from fairjax.data.drawing import draw_rows, draw_splits
    from fairjax.data.images.options import ImageOptions
    from fairjax.data.images.store import ImageStore
    from fairjax.data.layout import Layout
    from fairjax.data.loading import load_table
    from fairjax.data.registry import DATA_SETS, register
    from fairjax.data.sources import DataOptions, FrameTable, TableOptions, UserTable
    from fairjax.data.splits import Augmentation, Rows, Scaling, SensitiveUse, Splits, pixel_scaling
    from fairjax.data.table import Table
else:
    __all__, __getattr__ = lazy.exports(__file__)
