"""Decoded images, read from the cache as they are needed."""

import dataclasses
import hashlib
import math
from pathlib import Path
from typing import Self

import numpy as np

from fairjax.errors import InputError

PIXELS = "pixels.uint8"


@dataclasses.dataclass(frozen=True, eq=False)
class ImageStore:
    """Square RGB images in one file."""

    folder: Path  # Unique to these rows' content and preprocessing: a place for what they yield.
    file: Path
    places: np.ndarray  # Of each row in the file.
    image_size: int

    @classmethod
    def open(cls, folder: Path, count: int, image_size: int) -> Self:
        store = cls(folder, folder / PIXELS, np.arange(count), image_size)
        if not store.file.is_file() or store.file.stat().st_size != store.nbytes:
            raise store._damaged()
        return store

    @property
    def shape(self) -> tuple[int, int, int, int]:
        return len(self), self.image_size, self.image_size, 3

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        return len(self.places)

    def take(self, rows: np.ndarray) -> np.ndarray:
        """The uint8 images of these rows. Any number of threads may call it at once."""
        places = self.places[rows]
        images = np.empty((*places.shape, *self.shape[1:]), np.uint8)
        flat = images.reshape(places.size, math.prod(self.shape[1:]))
        # The pages of a memory map would count as this process's memory once they had been read.
        with self.file.open("rb", buffering=0) as file:
            for place, image in zip(places.ravel().tolist(), flat, strict=True):
                file.seek(place * len(image))
                if file.readinto(image.data) != len(image):
                    raise self._damaged()
        return images

    def load(self) -> np.ndarray:
        """All the images."""
        return self.take(np.arange(len(self)))

    def select(self, rows: np.ndarray) -> Self:
        """A store of these rows, which shares the file but has a folder of its own."""
        places = self.places[rows]
        if np.array_equal(places, self.places):
            return self
        folder = self.file.parent / f"rows-{hashlib.sha256(places.tobytes()).hexdigest()[:24]}"
        folder.mkdir(exist_ok=True)
        return dataclasses.replace(self, folder=folder, places=places)

    def _damaged(self) -> InputError:
        return InputError(f"The cache {self.file.parent} is damaged. Remove it to have it rebuilt.")
