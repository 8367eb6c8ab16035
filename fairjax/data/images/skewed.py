"""Splits whose training rows tie the label to a group, while the other rows are balanced."""

import itertools
from collections.abc import Collection
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from fairjax.data.columns import Categories
from fairjax.data.images.options import ImageOptions
from fairjax.data.sources import NO_SPLIT, TEST, TRAIN, VALIDATION
from fairjax.errors import InputError

_SEED = 0


class SkewedImages(ImageOptions):
    """In each of two groups, one class has `gamma` times the training rows of the other."""

    gamma: float = Field(4, ge=1)
    train_rows: int = Field(10_000, ge=4)
    held_out_per_cell: int = Field(600, ge=1)  # For validation, and as many again for test.

    @model_validator(mode="after")
    def _check_skew_applies(self) -> Self:
        for key in ("gamma", "train_rows", "held_out_per_cell"):
            changed = getattr(self, key) != type(self).model_fields[key].default
            if changed and self.split != "official":
                raise ValueError(f"{key} shapes the official split only. Remove it or the shares")
        return self

    def skewed_split(
        self, label: Categories, group: Categories, together: Collection[str], usable: np.ndarray
    ) -> np.ndarray | None:
        """Each row's split. A cell is large if both or neither of its levels are in `together`."""
        if self.split != "official":
            return None
        in_group = self.train_rows // 2
        large = round(in_group * self.gamma / (1 + self.gamma))
        # One order, with the held-out rows first, keeps those the same for every gamma.
        order = np.random.default_rng(_SEED).permutation(np.flatnonzero(usable))
        split = np.full(len(usable), NO_SPLIT, np.int8)
        cells = itertools.product(enumerate(label.names), enumerate(group.names))
        for (class_code, class_name), (group_code, group_name) in cells:
            rows = order[(label.codes[order] == class_code) & (group.codes[order] == group_code)]
            is_large = (class_name in together) == (group_name in together)
            train = large if is_large else in_group - large
            sizes = (self.held_out_per_cell, self.held_out_per_cell, train)
            if len(rows) < sum(sizes):
                raise InputError(
                    f"The cell of {class_name!r} and {group_name!r} has {len(rows):,} images, and "
                    f"gamma {self.gamma:g} needs {sum(sizes):,}: {train:,} for training and "
                    f"{sizes[0]:,} each for validation and test. Check that the set is complete, "
                    "change data.gamma, or lower data.train_rows or data.held_out_per_cell."
                )
            split[rows[: sum(sizes)]] = np.repeat([TEST, VALIDATION, TRAIN], sizes)
        return split
