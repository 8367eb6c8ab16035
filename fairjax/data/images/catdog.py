"""Dogs vs. Cats (Elson et al., 2007), with the colour lists of Kim et al. (2019)."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import ClassVar

import numpy as np
import pyarrow as pa
from pydantic import Field

from fairjax.data.columns import parse_categories
from fairjax.data.images import originals
from fairjax.data.images.options import Annotations, Source
from fairjax.data.images.records import Example, write_records
from fairjax.data.images.skewed import SkewedImages
from fairjax.errors import InputError, listing
from fairjax.options import OneOrMore

_LISTS = "https://github.com/feidfoe/learning-not-to-learn (dataset/dogs_and_cats)"
_ORIGINALS = (
    originals.Original(("train.zip", "train/"), "https://www.kaggle.com/c/dogs-vs-cats/data"),
    originals.Original(("list_bright.txt",), _LISTS),
    originals.Original(("list_dark.txt",), _LISTS),
)


class CatDog(SkewedImages):
    """Cats and dogs, of which the training rows have mostly bright dogs and dark cats."""

    name: str = "catdog"
    label: str = "species"
    sensitive: OneOrMore[str] = ("color",)
    gamma: float = Field(5, ge=1)
    train_rows: int = Field(8220, ge=4)

    positives: ClassVar[tuple[str, ...]] = ("dog", "bright")

    def source(self) -> Source:
        paths = originals.find_originals("catdog", *_ORIGINALS)
        build = partial(write_records, partial(_examples, *paths))
        return Source(paths[0], originals.files_of(*paths), build, self._annotate)

    def _annotate(self, index: pa.Table) -> Annotations:
        columns = {name: index[name] for name in ("species", "color")}
        species, color = (parse_categories(*item) for item in columns.items())
        split = self.skewed_split(species, color, ("dog", "bright"), np.ones(len(index), bool))
        return Annotations(columns, split)


def _examples(path: Path, bright_list: Path, dark_list: Path) -> Iterator[Example]:
    bright, dark = (set(originals.read_lines(file)) for file in (bright_list, dark_list))
    if both := sorted(bright & dark):
        raise InputError(
            f"{bright_list} and {dark_list} both list {listing(both, 3)}. Download them again."
        )
    with originals.open_images(path) as images:
        for names, file in ((bright, bright_list), (dark, dark_list)):
            originals.check_listed(sorted(names - images.keys()), file, path, "Download both again")
        for name in sorted(bright | dark):
            species = "dog" if name.startswith("dog") else "cat"
            color = "bright" if name in bright else "dark"
            yield Example(name, images[name](), {"species": species, "color": color})
