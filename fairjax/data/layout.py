"""Turns parsed columns into the matrix that models read."""

import hashlib
import itertools
from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
from pydantic import BaseModel

from fairjax.data.columns import Categories, fold
from fairjax.errors import InputError

_BLOCK = 4096  # Rows written at a time, so that writing by column stays in the cache.
_ORIGIN_SAMPLE = 1000


class Numbers(NamedTuple):
    """A numeric column in float32, measured from `origin`."""

    values: np.ndarray
    origin: float
    is_date: bool = False  # The values are then days.

    @classmethod
    def narrow(
        cls, name: str, values: np.ndarray, origin: float | None = None, first_row: int = 0
    ) -> Self:
        """Converts from float64, refusing what float32 cannot hold."""
        low, high = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
        if max(-low, high) > 1e30:
            row = int(np.argmax(np.abs(values) > 1e30))
            raise InputError(
                f"Column {name!r} has {values[row]} in data row {first_row + row + 1:,}, which is "
                "infinite or too large for a model. Correct or empty that cell."
            )
        origin = _find_origin(values) if origin is None else origin
        return cls((values - origin if origin else values).astype(np.float32), origin)

    def take(self, rows: np.ndarray) -> Self:
        return self._replace(values=self.values[rows])

    def missing(self) -> np.ndarray:
        return np.isnan(self.values)


class Feature(BaseModel):
    """One source column's part of the matrix: a number or one-hot levels, then a missing flag."""

    name: str
    levels: tuple[str, ...] | None = None
    hashed: bool = False  # Whether the levels are digests. Older models hold their text.
    origin: float = 0.0
    flags_missing: bool = False
    is_date: bool = False

    @property
    def width(self) -> int:
        return (1 if self.levels is None else len(self.levels)) + self.flags_missing

    def level_of(self, category: str) -> str:
        """What `levels` holds of a category. Not its text, which may be a person's name."""
        if not self.hashed:
            return fold(category)
        salted = f"{fold(self.name)}\n{fold(category)}"
        return hashlib.blake2b(salted.encode(), digest_size=8).hexdigest()


class Layout(BaseModel):
    """The columns of the matrix. It is saved with a model, to encode new rows the same way."""

    features: tuple[Feature, ...]
    image_size: int | None = None  # The side of images. Only frozen ones have features.
    cuts: dict[str, tuple[float, ...]] = {}  # Of sensitive columns, for a model that reads groups.

    @classmethod
    def of(cls, columns: Mapping[str, Numbers | Categories], least_rows: int = 1) -> Self:
        """A category in fewer than `least_rows` rows gets no level, like an unseen one."""
        return cls(features=tuple(_describe(*named, least_rows) for named in columns.items()))

    @property
    def width(self) -> int:
        return sum(feature.width for feature in self.features)

    def is_number(self) -> np.ndarray:
        """For each column of the matrix: is it a number, rather than a 0/1 indicator?"""
        return np.array(
            [f.levels is None and i == 0 for f in self.features for i in range(f.width)]
        )

    def is_level(self) -> np.ndarray:
        """For each column of the matrix: is it the indicator of a category?"""
        return np.array([i < len(f.levels or ()) for f in self.features for i in range(f.width)])

    def feature_of_column(self) -> np.ndarray:
        """For each column of the matrix: the place of its source in `features`."""
        return np.repeat(np.arange(len(self.features)), [f.width for f in self.features])

    def is_second_of_two(self) -> np.ndarray:
        """For each column of the matrix: is it the second level of a category that has two?"""
        return np.array(
            [len(f.levels or ()) == 2 and i == 1 for f in self.features for i in range(f.width)]
        )

    def encode(self, columns: Mapping[str, Numbers | Categories]) -> np.ndarray:
        """The float32 matrix. Missing numbers stay NaN, and unknown categories set no level."""
        ordered = [_in_levels(feature, columns[feature.name]) for feature in self.features]
        matrix = np.zeros((len(ordered[0]), self.width), np.float32)
        for start in range(0, len(matrix), _BLOCK):
            block, offset = matrix[start : start + _BLOCK], 0
            for feature, values in zip(self.features, ordered, strict=True):
                _write(feature, values[start : start + _BLOCK], block[:, offset:])
                offset += feature.width
        return matrix


def _find_origin(values: np.ndarray) -> float:
    """Zero, unless values are so close, like an hour's timestamps, that float32 would merge them.

    Medians of distinct values are not misled by a sentinel such as 0, however common it is.
    """
    present = values[~missing] if (missing := np.isnan(values)).any() else values
    sample = np.unique(present[:: max(1, len(present) // _ORIGIN_SAMPLE)])
    if len(sample) < 2:
        return 0.0
    centre = np.median(sample)
    spread = np.median(np.abs(sample - centre))
    if spread >= 1e-3 * abs(centre):
        return 0.0
    step = 2 ** np.ceil(np.log2(16 * spread))  # Rounded, so that single rows seldom move it.
    return float(np.round(centre / step) * step)


def _describe(name: str, column: Numbers | Categories, least_rows: int) -> Feature:
    missing = bool(column.missing().any())
    if isinstance(column, Numbers):
        return Feature(
            name=name, origin=column.origin, flags_missing=missing, is_date=column.is_date
        )
    feature = Feature(name=name, hashed=True, flags_missing=missing)
    common = itertools.compress(column.names, column.counts() >= least_rows)
    return feature.model_copy(update={"levels": tuple(map(feature.level_of, common))})


def _in_levels(feature: Feature, column: Numbers | Categories) -> np.ndarray:
    """Numbers as they are; categories as the place of their indicator, or -1 for none."""
    if isinstance(column, Numbers):
        return column.values
    places = {level: place for place, level in enumerate(feature.levels or ())}
    missing = len(places) if feature.flags_missing else -1
    known = [places.get(feature.level_of(name), -1) for name in column.names]
    return np.array([*known, missing], np.int32)[column.codes]


def _write(feature: Feature, values: np.ndarray, out: np.ndarray) -> None:
    if feature.levels is None:
        out[:, 0] = values
        if feature.flags_missing:
            out[:, 1] = np.isnan(values)
    else:
        rows = np.flatnonzero(values >= 0)
        out[rows, values[rows]] = 1
