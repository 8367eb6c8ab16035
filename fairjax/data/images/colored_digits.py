"""The 1,797 digits that come with scikit-learn (Alpaydin and Kaynak, 1998), in colour."""

import importlib.metadata
from pathlib import Path

import numpy as np
from pydantic import Field

from fairjax.data.images.colored import ColoredImages, Digits
from fairjax.data.images.options import MAX_SIZE, MIN_SIZE, Source
from fairjax.data.sources import TEST, TRAIN, VALIDATION

_FILE = "sklearn/datasets/data/digits.csv.gz"
_FULL_INK = 16
_SEED = 1
# With so few images, a gap can be measured only if many of them are held out.
_TEN_ROWS = 5 * [TRAIN] + 2 * [VALIDATION] + 3 * [TEST]


class ColoredDigits(ColoredImages):
    """scikit-learn's 1,797 digits, in colours that give the class away. It needs no download."""

    name: str = "colored_digits"
    image_size: int = Field(16, ge=MIN_SIZE, le=MAX_SIZE)

    def source(self) -> Source:
        # Found without importing scikit-learn, which takes longer than all else in a warm start.
        file = Path(str(importlib.metadata.distribution("scikit-learn").locate_file(_FILE)))
        return self.colored([file], lambda: _read(file))


def _read(file: Path) -> Digits:
    rows = np.loadtxt(file, delimiter=",")
    ink = np.round(rows[:, :-1] * 255 / _FULL_INK).astype(np.uint8).reshape(-1, 8, 8)
    split = np.random.default_rng(_SEED).permutation(np.resize(_TEN_ROWS, len(rows)))
    return Digits(ink, rows[:, -1], split)
