"""The columns that say how a row is used: its split, its companions and its weight."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from fairjax.data.columns import Categories, Decimal, fold, parse_categories, parse_feature
from fairjax.data.sources import NO_SPLIT, TEST, TRAIN, VALIDATION
from fairjax.errors import InputError, listing

KEYS = ("split_column", "keep_together", "sample_weight")  # The options that name them.
SPLIT_NAMES = ("training", "validation", "test")

_SPLIT_SPELLINGS = {
    **dict.fromkeys(("0", "train", "training"), TRAIN),
    **dict.fromkeys(("1", "val", "valid", "validation"), VALIDATION),
    **dict.fromkeys(("2", "test"), TEST),
}


class Bookkeeping(NamedTuple):
    """Each field has a value for every row, if the user gave any."""

    split: np.ndarray | None = None  # Without validation rows, seeds draw them from training.
    units: np.ndarray | None = None  # Rows with the same code stay in one split.
    sample_weights: np.ndarray | None = None

    @classmethod
    def parse(
        cls,
        columns: Mapping[str, tuple[str, pa.ChunkedArray]],
        split: np.ndarray | None,
        labelled: np.ndarray,
        decimal: Decimal,
    ) -> Self:
        """From names and values by their key in `KEYS`, and the `split` of any separate files."""
        units = weights = None
        if "split_column" in columns:
            split = parse_split(*columns["split_column"])
        if "keep_together" in columns:
            codes = parse_categories(*columns["keep_together"]).codes
            units = np.where(codes < 0, -1 - np.arange(len(codes)), codes)  # A blank stands alone.
        if "sample_weight" in columns:
            may_train = labelled if split is None else labelled & (split == TRAIN)
            weights = _parse_weights(*columns["sample_weight"], may_train, decimal)
        return cls(split, units, weights)

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(*(None if values is None else values[rows] for values in self))

    def unused(self) -> dict[str, np.ndarray]:
        """The rows that play no part, by what they have."""
        found = {}
        if self.split is not None:
            found["no split"] = self.split == NO_SPLIT
        if self.sample_weights is not None:
            found["a weight of 0"] = self.sample_weights == 0
        return found

    def check(self, labels: Categories) -> None:
        """Raises unless a split of the user's own can be used."""
        if self.split is None:
            return
        for part, name in enumerate(SPLIT_NAMES):
            counts = labels.take(self.split == part).counts()
            if not counts.all() and (part != VALIDATION or counts.any()):
                raise InputError(
                    f"Your split has no {name} row of class {labels.names[counts.argmin()]!r}. Add "
                    "some, or leave the split to fairjax."
                )
        if self.units is not None:
            _, first, units = np.unique(self.units, return_index=True, return_inverse=True)
            if len(apart := np.unique(units[self.split != self.split[first][units]])):
                raise InputError(
                    f"data.keep_together: {len(apart):,} of its values have rows in more than one "
                    "of your splits. Move those rows, or leave the split to fairjax."
                )


def parse_split(name: str, column: pa.ChunkedArray) -> np.ndarray:
    """Each row's split, which for an empty cell is `NO_SPLIT`."""
    parts = parse_categories(name, column)
    if unknown := [part for part in parts.names if fold(part) not in _SPLIT_SPELLINGS]:
        raise InputError(
            f"data.split_column: {name!r} has {listing(unknown, 3)}. Write train, validation "
            "and test, or 0, 1 and 2."
        )
    codes = [*(_SPLIT_SPELLINGS[fold(part)] for part in parts.names), NO_SPLIT]
    return np.array(codes, np.int8)[parts.codes]


def _parse_weights(
    name: str, column: pa.ChunkedArray, may_train: np.ndarray, decimal: Decimal
) -> np.ndarray:
    values = parse_feature(name, column, decimal)
    if isinstance(values, Categories):
        raise InputError(f"data.sample_weight: {name!r} holds text. Name a column of numbers.")
    weights = np.where(may_train, values, 1)
    if not (valid := (weights >= 0) & (weights <= 1e30)).all():
        row = int(valid.argmin())
        found = "no value" if np.isnan(weights[row]) else weights[row]
        raise InputError(
            f"data.sample_weight: {name!r} has {found} in data row {row + 1:,}. Give each row a "
            "finite weight of 0 or more."
        )
    if not weights[may_train].any() and may_train.any():
        raise InputError(f"data.sample_weight: {name!r} is always 0. Name another column.")
    return weights
