"""What a method is given: the rows of each split, and how their inputs are scaled."""

import dataclasses
from collections.abc import Collection, Mapping
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from fairjax.data.columns import Categories
from fairjax.data.groups import names_to_read
from fairjax.data.layout import Layout

# In rising order: each use includes the ones before it.
SensitiveUse = Literal["none", "validation", "train", "predict"]
Augmentation = Literal["none", "shift", "flip", "crop_flip"]

BLOCK_VALUES = 1 << 17
# By channel. Pretrained networks expect these, and they save a pass over the pixels.
_IMAGENET_MEANS = 255 * np.array([0.485, 0.456, 0.406], np.float32)
_IMAGENET_DEVIATIONS = 255 * np.array([0.229, 0.224, 0.225], np.float32)


class Rows(NamedTuple):
    """One split."""

    positions: np.ndarray  # In the table.
    labels: np.ndarray
    sensitive: Mapping[str, Categories]
    # The user's own, of training rows and with a mean of 1. The trainer multiplies by them.
    sample_weights: np.ndarray | None = None

    def about(self, attribute: str | None) -> Self:
        """These rows with only one sensitive attribute or, given None, with all."""
        if attribute is None:
            return self
        return self._replace(sensitive={attribute: self.sensitive[attribute]})

    def take(self, places: np.ndarray) -> Self:
        """Some of these rows."""
        sensitive = {name: of.take(places) for name, of in self.sensitive.items()}
        own = None if self.sample_weights is None else self.sample_weights[places]
        return type(self)(self.positions[places], self.labels[places], sensitive, own)

    @property
    def groups(self) -> Categories:
        """Of the only attribute: a method that uses sensitive labels runs once for each."""
        (groups,) = self.sensitive.values()
        return groups

    def weighted(self, weights: np.ndarray) -> np.ndarray:
        """A method's `weights`, or any array whose last axis is these rows, times the user's."""
        return weights if self.sample_weights is None else weights * self.sample_weights

    def cells(self, num_classes: int) -> np.ndarray:
        """A code for each row's group and class, or -1 where the group is missing."""
        codes = self.groups.codes
        return np.where(codes < 0, -1, codes * num_classes + self.labels).astype(np.int32)


class Scaling(NamedTuple):
    """Models read `(x - shift) * scale`. The scale is 0 where training rows never vary."""

    shift: Any
    scale: Any


@dataclasses.dataclass(frozen=True, eq=False)
class Splits:
    """All that a method may learn from. The test rows are not here."""

    features: Any
    scaling: Scaling
    num_classes: int
    train: Rows
    validation: Rows
    augment: Augmentation = "none"  # Of training images.
    layout: Layout = dataclasses.field(default_factory=lambda: Layout(features=()))
    class_names: tuple[str, ...] = ()  # For messages.
    positive: int | None = 1  # None among more than two classes, unless the config names one.

    @property
    def class_shares(self) -> np.ndarray:
        """Each class's share of the training rows."""
        return np.bincount(self.train.labels, minlength=self.num_classes) / len(self.train.labels)

    def input_moments(self) -> tuple[np.ndarray, np.ndarray]:
        """Each column's mean and variance over the training rows, as a model reads it."""
        shift, scale = self.scaling
        own = fit_scaling(np.asarray(self.features), self.train.positions, scale != 0)
        deviations = np.divide(scale, own.scale, out=np.zeros_like(scale), where=own.scale != 0)
        return (own.shift - shift) * scale, deviations**2

    def visible_to(self, use: SensitiveUse, attribute: str | None = None) -> Self:
        """These splits without the sensitive labels that `use` and `attribute` do not cover."""
        train, validation = self.train.about(attribute), self.validation.about(attribute)
        if use in ("none", "validation"):
            train = train._replace(sensitive={})
        if use == "none":
            validation = validation._replace(sensitive={})
        return dataclasses.replace(self, train=train, validation=validation)

    def without_inputs(self, names: Collection[str]) -> Self:
        """These splits with the columns of attributes that a model ignores, at prediction too."""
        names = names_to_read(names)
        ignored = np.array([feature.name in names for feature in self.layout.features])
        scale = np.where(ignored[self.layout.feature_of_column()], 0, self.scaling.scale)
        return dataclasses.replace(self, scaling=self.scaling._replace(scale=scale))


def pixel_scaling() -> Scaling:
    return Scaling(_IMAGENET_MEANS.copy(), 1 / _IMAGENET_DEVIATIONS)


def fit_scaling(features: np.ndarray, rows: np.ndarray, chosen: np.ndarray) -> Scaling:
    """Standardises the `chosen` columns and leaves the others as they are, reading only `rows`."""
    count, total, squares = np.zeros((3, chosen.sum()))
    low, high = np.full((2, len(chosen)), np.nan, np.float32)
    # In blocks, as a float64 copy of a large table would triple the memory needed.
    step = max(1, BLOCK_VALUES // len(chosen))
    for start in range(0, len(rows), step):
        block = features[rows[start : start + step]]
        low, high = np.fmin(low, np.fmin.reduce(block)), np.fmax(high, np.fmax.reduce(block))
        numbers = block.compress(chosen, axis=1).astype(np.float64)
        missing = np.isnan(numbers)
        numbers[missing] = 0
        count += len(numbers) - missing.sum(axis=0)
        total += numbers.sum(axis=0)
        squares += np.einsum("ij,ij->j", numbers, numbers)
    shift, deviation = np.zeros(len(chosen)), np.ones(len(chosen))
    shift[chosen] = mean = total / np.maximum(count, 1)
    deviation[chosen] = np.sqrt(np.maximum(squares / np.maximum(count, 1) - mean**2, 0))
    varies = (high > low) & (deviation > 1e-30)
    scale = np.divide(1, deviation, out=np.zeros_like(deviation), where=varies)
    return Scaling(shift.astype(np.float32), scale.astype(np.float32))
