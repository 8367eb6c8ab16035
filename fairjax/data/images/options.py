"""What every image set takes, and what it supplies."""

import abc
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pyarrow as pa
from pydantic import Field, StrictBool, model_validator

from fairjax.data.columns import Categories
from fairjax.data.images.records import read_records
from fairjax.data.sources import DataOptions, Split
from fairjax.data.splits import Augmentation

MIN_SIZE, MAX_SIZE = 8, 2048


class Annotations(NamedTuple):
    """What is known about each row of a set."""

    columns: Mapping[str, pa.ChunkedArray]  # Those that can be the label, or sensitive.
    split: np.ndarray | None = None
    left_out: Categories | None = None  # Why a row cannot be used, for those that cannot.
    images: np.ndarray | None = None  # Each row's place in the index, unless it is the same.
    notices: tuple[str, ...] = ()


class Source(NamedTuple):
    """Where a set's images come from. Only `annotate` is called once they are in the cache."""

    location: Path  # For messages.
    files: Mapping[str, Path]  # All that `build` reads, by names that stay when they are moved.
    build: Callable[[Path], pa.Table]  # Fills a folder and returns the index: a row per image.
    annotate: Callable[[pa.Table], Annotations]
    read: Callable[[Path], Any] = read_records  # That folder's images, as a Grain data set.
    variant: str = ""  # The options that `build` and `read` depend on.
    label_file: Path | None = None  # A file that only `annotate` depends on.


class ImageOptions(DataOptions):
    """A named image set is a subclass that fills in the defaults and supplies the source."""

    split: Split = "official"
    image_size: int = Field(224, ge=MIN_SIZE, le=MAX_SIZE)
    frozen: StrictBool | Path = False  # ImageNet's weights, or a file of them.
    augment: Augmentation = "crop_flip"

    positives: ClassVar[tuple[str, ...]] = ()  # The default positive class of each possible label.

    @model_validator(mode="after")
    def _check_sensitive_as_input(self) -> Self:
        if self.sensitive_as_input and not self.frozen:
            raise ValueError(
                "sensitive_as_input adds columns, and an image has none. Set it to false, or set "
                "frozen to true to add them to the image's features"
            )
        return self

    @property
    def gives_pixels(self) -> bool:
        return not self.frozen

    @abc.abstractmethod
    def source(self) -> Source:
        """Finds the set's files, without reading any image."""

    def positive_among(self, classes: tuple[str, ...]) -> str | bool | None:
        if self.positive is not None:
            return self.positive
        return next((name for name in classes if name in self.positives), None)

    def before_splitting(self) -> Self:
        # A fixed split is built and checked only for those who ask for it.
        split = "official" if self.split == "official" else ()
        return super().before_splitting().model_copy(update={"split": split, "augment": "none"})
