"""Handwritten digits in red or green, with a colour that gives the class away in training."""

import io
import itertools
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import ClassVar, NamedTuple

import numpy as np
import pyarrow as pa
from pydantic import Field, field_validator

from fairjax.data.columns import floats
from fairjax.data.images.options import Annotations, Augmentation, ImageOptions, Source
from fairjax.data.images.records import Example, write_records
from fairjax.data.sources import TEST, TRAIN, VALIDATION, Split
from fairjax.options import OneOrMore

_SEED = 0
_CLASSES = ("0 to 4", "5 to 9")
_COLORS = ("red", "green")  # In the order of the channels, and of the classes that they go with.


class Digits(NamedTuple):
    ink: np.ndarray  # `[rows, height, width]` uint8.
    values: np.ndarray
    split: np.ndarray


class ColoredImages(ImageOptions):
    """Whether a digit is 5 or more. Validation and test rows have both colours equally often."""

    label: str = "digit"
    sensitive: OneOrMore[str] = ("color",)
    augment: Augmentation = "none"
    agreement: float = Field(0.95, ge=0.5, le=1)  # Share of training rows in their class's colour.

    positives: ClassVar[tuple[str, ...]] = (_CLASSES[1], _COLORS[1])

    @field_validator("split")
    @classmethod
    def _check_official(cls, split: Split) -> Split:
        if split != "official":
            raise ValueError("the colours are drawn for the set's own split, so remove this key")
        return split

    def colored(self, files: list[Path], read: Callable[[], Digits]) -> Source:
        """The source that colours what `read` finds in `files`."""
        build = partial(write_records, lambda: _examples(read(), self.agreement))
        by_name = {file.name: file for file in files}
        return Source(files[0].parent, by_name, build, _annotate, variant=str(self.agreement))


def _annotate(index: pa.Table) -> Annotations:
    return Annotations({name: index[name] for name in ("digit", "color")}, floats(index["split"]))


def _examples(digits: Digits, agreement: float) -> Iterator[Example]:
    from PIL import Image

    classes = (digits.values >= 5).astype(int)
    colors = _draw_colors(classes, digits.split, agreement)
    for row, ink in enumerate(digits.ink):
        pixels, file = np.zeros((*ink.shape, 3), np.uint8), io.BytesIO()
        pixels[..., colors[row]] = ink
        Image.fromarray(pixels).save(file, "PNG")
        attributes = {"digit": _CLASSES[classes[row]], "color": _COLORS[colors[row]]}
        yield Example(str(row), file.getvalue(), attributes | {"split": int(digits.split[row])})


def _draw_colors(classes: np.ndarray, split: np.ndarray, agreement: float) -> np.ndarray:
    order, colors = np.random.default_rng(_SEED).permutation(len(classes)), classes.copy()
    for part, code in itertools.product((TRAIN, VALIDATION, TEST), (0, 1)):
        rows = order[(split[order] == part) & (classes[order] == code)]
        agreeing = round(len(rows) * (agreement if part == TRAIN else 0.5))
        colors[rows[agreeing:]] = 1 - code
    return colors
