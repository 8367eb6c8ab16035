"""What a seed draws from the shared table: its rows, their scaling and any label noise."""

import numpy as np

from fairjax.data.bookkeeping import SPLIT_NAMES
from fairjax.data.columns import Categories
from fairjax.data.images.options import ImageOptions
from fairjax.data.sources import TRAIN, VALIDATION, DataOptions, Split, TableOptions
from fairjax.data.splits import BLOCK_VALUES, Rows, Scaling, Splits, fit_scaling, pixel_scaling
from fairjax.data.table import Table
from fairjax.errors import InputError

_SPLIT_STREAM, _NOISE_STREAM = 0, 1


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


def _scaling(table: Table, options: DataOptions, train: np.ndarray) -> Scaling:
    if options.gives_pixels:
        return pixel_scaling()
    everything = isinstance(options, TableOptions) and options.standardize == "all"
    standardized = table.layout.is_number() | everything
    scaling = fit_scaling(np.asarray(table.features), train, standardized)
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
    blocks = np.array_split(train, 1 + len(train) * len(levels) // BLOCK_VALUES)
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
