"""What a seed draws from the shared table: its rows, their scaling and any label noise."""

import dataclasses
from collections.abc import Collection, Mapping
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from fairjax.data.bookkeeping import SPLIT_NAMES
from fairjax.data.columns import Categories
from fairjax.data.groups import names_to_read
from fairjax.data.images.options import Augmentation, ImageOptions
from fairjax.data.layout import Layout
from fairjax.data.sources import TRAIN, VALIDATION, DataOptions, Split, TableOptions
from fairjax.data.table import Table
from fairjax.errors import InputError

# In rising order: each use includes the ones before it.
SensitiveUse = Literal["none", "validation", "train", "predict"]

_SPLIT_STREAM, _NOISE_STREAM = 0, 1
_BLOCK_VALUES = 1 << 17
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
        own = _fit_scaling(np.asarray(self.features), self.train.positions, scale != 0)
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


def draw_rows(table: Table, split: Split, seed: int) -> list[Rows]:
    """The training, validation and test rows: drawn in the shares `split`, or fixed by the table.

    Their sizes do not depend on the seed, so that all seeds share their compiled programs. Only
    rows that are kept together can make them differ.
    """
    labels = table.labels.codes
    parts = table.fixed_split if isinstance(split, str) else _draw(table, split, seed)
    if parts is None:
        raise InputError(f"This table has no {split} split. Set data.split to three shares.")
    indices = (np.flatnonzero(parts == part).astype(np.int32) for part in range(3))
    return [
        Rows(index, labels[index], {name: of.take(index) for name, of in table.sensitive.items()})
        for index in indices
    ]


def draw_splits(table: Table, options: DataOptions, seed: int) -> tuple[Splits, Rows]:
    """What a method trains on, and apart from it the test rows."""
    train, validation, test = draw_rows(table, options.split, seed)
    num_classes = len(table.labels.names)
    train = train._replace(labels=_corrupt(train.labels, num_classes, options.label_noise, seed))
    if table.bookkeeping.sample_weights is not None:
        weights = table.bookkeeping.sample_weights[train.positions]
        train = train._replace(sample_weights=weights / weights.mean())
    scaling = _scaling(table, options, train.positions)
    augment = options.augment if isinstance(options, ImageOptions) else "none"
    about = (augment, table.layout, table.labels.names, table.positive)
    return Splits(table.features, scaling, num_classes, train, validation, *about), test


def pixel_scaling() -> Scaling:
    return Scaling(_IMAGENET_MEANS.copy(), 1 / _IMAGENET_DEVIATIONS)


def _scaling(table: Table, options: DataOptions, train: np.ndarray) -> Scaling:
    if options.gives_pixels:
        return pixel_scaling()
    everything = isinstance(options, TableOptions) and options.standardize == "all"
    standardized = table.layout.is_number() | everything
    scaling = _fit_scaling(np.asarray(table.features), train, standardized)
    if everything:
        scaling.scale[table.layout.is_second_of_two()] = 0  # It says no more than the first.
    if isinstance(options, TableOptions) and options.min_category_rows > 1:
        # The layout lacks only those that are rare in the whole table, and so for every seed.
        scaling.scale[_rare_levels(table, train, options.min_category_rows)] = 0
    return scaling


def _rare_levels(table: Table, train: np.ndarray, least_rows: int) -> np.ndarray:
    """For each column of the matrix: is it a category with too few training rows?"""
    features, levels = np.asarray(table.features), table.layout.is_level()
    if not levels.any():
        return levels
    blocks = np.array_split(train, 1 + len(train) * len(levels) // _BLOCK_VALUES)
    return levels & (sum((features[block] == 1).sum(axis=0) for block in blocks) < least_rows)


def _draw(table: Table, shares: tuple[float, ...], seed: int) -> np.ndarray:
    """Each row's split, as far as the user has left it to the seed."""
    given, units, _ = table.bookkeeping
    if given is None and units is None:
        return _stratify(table.labels, shares, seed)
    if given is not None and (given == VALIDATION).any():
        return given
    labels = table.labels.codes
    parts = np.full(len(labels), TRAIN, np.int8) if given is None else given.copy()
    rows = np.flatnonzero(parts == TRAIN)
    shares = shares if given is None else shares[:2]
    parts[rows] = _deal(labels[rows], rows if units is None else units[rows], shares, seed)
    for part, name in enumerate(SPLIT_NAMES):
        if not (counts := table.labels.take(parts == part).counts()).all():
            remedy = "" if units is None else ", or give data.keep_together smaller groups of rows"
            raise InputError(
                f"On seed {seed}, no {name} row has the class "
                f"{table.labels.names[counts.argmin()]!r}. Add rows of that class{remedy}."
            )
    return parts


def _deal(
    labels: np.ndarray, units: np.ndarray, shares: tuple[float, ...], seed: int
) -> np.ndarray:
    """Each row's split, with whole units drawn within the rarest class that each one holds."""
    _, units, sizes = np.unique(units, return_inverse=True, return_counts=True)
    rarity = np.bincount(labels).argsort(kind="stable").argsort()
    strata = np.full(len(sizes), len(rarity))
    np.minimum.at(strata, units, rarity[labels])
    shuffled = np.random.default_rng([seed, _SPLIT_STREAM]).permutation(len(sizes))
    bounds, fewest = np.cumsum(shares[:-1]) / sum(shares), np.arange(1, len(shares))
    parts = np.empty(len(sizes), np.int8)
    for stratum in np.unique(strata):
        members = shuffled[strata[shuffled] == stratum]
        totals = sizes[members].cumsum()
        ends = np.searchsorted(totals - sizes[members] / 2, bounds * totals[-1])
        if (spare := len(members) - len(shares)) >= 0:  # Then each split gets at least one.
            ends = np.maximum.accumulate((ends - fewest).clip(0, spare)) + fewest
        parts[members] = ends.searchsorted(np.arange(len(members)), side="right")
    return parts[units]


def _stratify(labels: Categories, shares: tuple[float, ...], seed: int) -> np.ndarray:
    """Each row's split, drawn within its class."""
    shuffled = np.random.default_rng([seed, _SPLIT_STREAM]).permutation(len(labels.codes))
    by_class = shuffled[np.argsort(labels.codes[shuffled].astype(np.int16), kind="stable")]
    sizes = _split_sizes(labels.counts(), shares)
    parts = np.empty(len(shuffled), np.int8)
    parts[by_class] = np.repeat(np.tile(np.arange(3), len(sizes)), sizes.ravel())
    return parts


def _split_sizes(counts: np.ndarray, shares: tuple[float, ...]) -> np.ndarray:
    """`[classes, 3]` sizes, which give each split at least one row of each class."""

    def portion(share: float, most: np.ndarray) -> np.ndarray:
        # Rounding the running total keeps the errors of many small classes from adding up.
        return np.diff(np.round(share * counts.cumsum()), prepend=0).astype(int).clip(1, most)

    test = portion(shares[2], counts - 2)
    validation = portion(shares[1], counts - test - 1)
    return np.stack([counts - validation - test, validation, test], axis=1)


def _corrupt(labels: np.ndarray, num_classes: int, share: float, seed: int) -> np.ndarray:
    """Moves a share of the labels to another class."""
    rng = np.random.default_rng([seed, _NOISE_STREAM])
    rows = rng.choice(len(labels), round(share * len(labels)), replace=False)
    noisy = labels.copy()
    noisy[rows] = (labels[rows] + rng.integers(1, num_classes, len(rows))) % num_classes
    return noisy


def _fit_scaling(features: np.ndarray, rows: np.ndarray, chosen: np.ndarray) -> Scaling:
    """Standardises the `chosen` columns and leaves the others as they are, reading only `rows`."""
    count, total, squares = np.zeros((3, chosen.sum()))
    low, high = np.full((2, len(chosen)), np.nan, np.float32)
    # In blocks, as a float64 copy of a large table would triple the memory needed.
    step = max(1, _BLOCK_VALUES // len(chosen))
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
