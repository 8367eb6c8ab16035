"""Finds inputs that give away the label or a sensitive column."""

from collections.abc import Iterator, Mapping

import numpy as np

from fairjax.data.columns import Categories
from fairjax.data.layout import Numbers

_MOST_ROWS, _LEAST_ROWS, _VALUES = 10_000, 2_000, 2_000_000  # Of the sample that is looked at.
_MOST_BINS, _BIN_ROWS = 128, 5
_COPIED = 0.95  # The share of a blind guess's errors that a copy avoids.
_LEAST_ERRORS = 10  # With fewer, chance alone could avoid them all.


def point_out_copies(
    inputs: Mapping[str, Numbers | Categories],
    label: tuple[str, Categories],
    sensitive: Mapping[str, Categories],
) -> Iterator[str]:
    """A notice for each input that by itself tells one of those columns in nearly every row."""
    size = len(label[1].codes)
    sample = np.clip(_VALUES // max(len(inputs), 1), _LEAST_ROWS, _MOST_ROWS)
    rows = np.random.default_rng(0).choice(size, min(size, sample), replace=False)
    targets = {name: column.codes[rows] for name, column in (label, *sensitive.items())}
    for name, column in inputs.items():
        if name in sensitive:  # The user asked for that.
            continue
        steps = _steps(column.take(rows))
        for target in (key for key, codes in targets.items() if _tells(steps, codes)):
            if target == label[0]:
                yield (
                    f"Column {name!r} copies the label {target!r}, or nearly. If it is recorded "
                    "after the outcome, list it under data.drop."
                )
            else:
                yield (
                    f"Column {name!r} copies the sensitive column {target!r}, or nearly, so the "
                    "model sees the groups. To prevent that, list it under data.drop."
                )


def _steps(column: Numbers | Categories) -> np.ndarray:
    """A code from 0 for each category or narrow range of numbers. Being missing is one too."""
    if isinstance(column, Categories):
        return column.codes + 1
    ordered = np.sort(column.values[~column.missing()])
    edges, bins = np.unique(ordered), min(_MOST_BINS, 2 + len(ordered) // _BIN_ROWS)
    if len(edges) > bins:
        edges = np.unique(ordered[np.linspace(0, len(ordered) - 1, bins + 1)[1:].astype(int)])
    return edges.searchsorted(column.values)  # NaN goes beyond the last.


def _tells(steps: np.ndarray, target: np.ndarray) -> bool:
    """Guesses each row's target from the other rows at its step, so that no row tells itself."""
    steps, target = steps[target >= 0], target[target >= 0]
    if not len(target) or (blind := len(target) - np.bincount(target).max()) < _LEAST_ERRORS:
        return False
    width = target.max() + 1
    counts = np.bincount(steps * width + target, minlength=(steps.max() + 1) * width)
    second, first = np.sort(counts.reshape(-1, width), axis=1)[:, -2:].T
    errors = len(target) - first[first - 1 > second].sum()
    return bool(errors <= (1 - _COPIED) * blind)
