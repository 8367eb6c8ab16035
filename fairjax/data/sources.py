"""The `data` section of a config."""

import abc
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import (
    BeforeValidator,
    Field,
    PlainSerializer,
    StrictBool,
    field_validator,
    model_validator,
)

from fairjax.data.files import Columns, read_columns
from fairjax.data.groups import names_to_read
from fairjax.data.raw import RawFile, fetch
from fairjax.options import OneOrMore, Options, optional

Split = tuple[float, ...] | Literal["official"]

TRAIN, VALIDATION, TEST, NO_SPLIT = range(4)  # The values of a fixed split.
_OWN_CATEGORY_ROWS = 5  # Named sets keep every category, as published protocols do.


def _as_pairs(cuts: Any) -> Any:
    if not isinstance(cuts, Mapping | None):
        raise ValueError("give each column its cut points, as in {age: [25, 60]}")
    return tuple((cuts or {}).items())


# Written as a mapping, and held as pairs so that options can be hashed.
Cuts = Annotated[
    tuple[tuple[str, OneOrMore[float]], ...], BeforeValidator(_as_pairs), PlainSerializer(dict)
]


class DataOptions(Options):
    """What every data set takes. A named data set is a subclass that fills in the defaults."""

    name: str
    label: str
    positive: StrictBool | str | None = None  # YAML reads a bare `yes` as a Boolean.
    sensitive: OneOrMore[str] = ()
    sensitive_as_input: bool = False
    split: Split = (0.6, 0.2, 0.2)
    label_noise: float = Field(0.0, ge=0, lt=1)

    @field_validator("split", mode="wrap")
    @classmethod
    def _check_split(cls, split: Any, validate: Callable[[Any], Any]) -> Split:
        if split == "official":
            return "official"
        shares = () if isinstance(split, str) else validate(split)
        if len(shares) != 3 or min(shares) <= 0 or not math.isclose(sum(shares), 1, abs_tol=0.011):
            raise ValueError("give three shares above 0 that add up to 1 (train, validation, test)")
        return shares

    @property
    def gives_pixels(self) -> bool:
        """Whether a model reads images, rather than columns."""
        return False

    def before_splitting(self) -> Self:
        """These options without those that act after loading: equal for equal tables."""
        return self.model_copy(update={"split": (), "label_noise": 0.0})


class TableOptions(DataOptions):
    """What every set of columns takes."""

    drop: OneOrMore[str] = ()
    categorical: OneOrMore[str] = ()
    decimal: Literal[".", ","] | None = None
    incomplete: Literal["keep", "drop"] = "keep"
    standardize: Literal["numbers", "all"] = "numbers"
    cuts: Cuts = optional(())
    min_category_rows: int = optional(1, ge=1)
    split_column: str | None = optional(None)
    keep_together: str | None = optional(None)
    sample_weight: str | None = optional(None)

    first_test_row: ClassVar[int | None] = None  # Where the publisher's test file begins.

    @field_validator("split")
    @classmethod
    def _check_official(cls, split: Split) -> Split:
        if split == "official" and cls.first_test_row is None:
            raise ValueError("of the tables only 'adult' has an official one, so give three shares")
        return split

    @model_validator(mode="after")
    def _check_one_way_to_split(self) -> Self:
        if self.split == "official" and (self.split_column or self.keep_together):
            raise ValueError("the official split takes no split_column or keep_together")
        return self

    @property
    def file(self) -> Path:
        return Path(__file__).parent / "packaged" / f"{self.name}.csv.gz"

    @property
    def files(self) -> dict[int, Path]:
        """`file`, and after it those that hold a split of their own."""
        return {TRAIN: self.file}

    def read(self, path: Path) -> Columns:
        """The columns of `self.file`, with one value for each of its data rows."""
        return read_columns(path, self.label, self.text_columns, self.decimal)

    @property
    def text_columns(self) -> tuple[str, ...]:
        own = filter(None, (self.split_column, self.keep_together))
        return (*names_to_read(self.sensitive), *self.categorical, *self.drop, *own)

    def fixed_split(self, row_ids: np.ndarray) -> np.ndarray | None:
        """The split that the source gives each of these rows, if it gives any."""
        if self.first_test_row is None:
            return None
        rest = int(np.searchsorted(row_ids, self.first_test_row))
        sizes = (rest - rest // 4, rest // 4, len(row_ids) - rest)
        return np.repeat(np.arange(3, dtype=np.int8), sizes)

    def before_splitting(self) -> Self:
        return super().before_splitting().model_copy(update={"standardize": "numbers"})


class PublishedTable(TableOptions):
    """A named data set that is read from its publisher's file."""

    raw: ClassVar[RawFile]

    @property
    def file(self) -> Path:
        """Downloads the file if there is no copy of it yet."""
        return fetch(self.raw)


class UserTable(TableOptions):
    """A user's CSV, Parquet or Excel file."""

    name: str = "table"
    path: Path
    sheet: str | None = optional(None)
    validation_path: Path | None = optional(None)
    test_path: Path | None = optional(None)
    min_category_rows: int = optional(_OWN_CATEGORY_ROWS, ge=1)

    @model_validator(mode="after")
    def _check_files(self) -> Self:
        if self.validation_path and not self.test_path:
            raise ValueError("validation_path needs test_path. Add it, or join the files")
        if self.test_path and self.split_column:
            raise ValueError("test_path and split_column both say how to split. Remove one of them")
        if len(set(self.files.values())) < len(self.files):
            raise ValueError("two splits have the same file. Give each its own")
        return self

    @property
    def files(self) -> dict[int, Path]:
        paths = {TRAIN: self.file, VALIDATION: self.validation_path, TEST: self.test_path}
        return {part: path for part, path in paths.items() if path}

    @property
    def file(self) -> Path:
        return self.path

    def read(self, path: Path) -> Columns:
        return read_columns(path, self.label, self.text_columns, self.decimal, self.sheet)


class FrameTable(TableOptions):
    """A data set whose rows come from code, rather than from a file."""

    min_category_rows: int = optional(_OWN_CATEGORY_ROWS, ge=1)

    @abc.abstractmethod
    def frame(self) -> Any:
        """A pandas DataFrame, an Arrow table or a dict of columns: the same at every call."""
