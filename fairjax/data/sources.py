"""The `data` section of a config."""

import abc
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, StrictBool, field_validator

from fairjax.data.files import Columns, read_columns
from fairjax.data.raw import RawFile, fetch
from fairjax.options import OneOrMore, Options, optional

Split = tuple[float, ...] | Literal["official"]

TRAIN, VALIDATION, TEST, NO_SPLIT = range(4)  # The values of a fixed split.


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

    first_test_row: ClassVar[int | None] = None  # Where the publisher's test file begins.

    @field_validator("split")
    @classmethod
    def _check_official(cls, split: Split) -> Split:
        if split == "official" and cls.first_test_row is None:
            raise ValueError("of the tables only 'adult' has an official one, so give three shares")
        return split

    @property
    def file(self) -> Path:
        return Path(__file__).parent / "packaged" / f"{self.name}.csv.gz"

    def read(self, path: Path) -> Columns:
        """The columns of `self.file`, with one value for each of its data rows."""
        return read_columns(path, self.label, self.text_columns, self.decimal)

    @property
    def text_columns(self) -> tuple[str, ...]:
        return (*self.sensitive, *self.categorical, *self.drop)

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

    @property
    def file(self) -> Path:
        return self.path

    def read(self, path: Path) -> Columns:
        return read_columns(path, self.label, self.text_columns, self.decimal, self.sheet)


class FrameTable(TableOptions):
    """A data set whose rows come from code, rather than from a file."""

    @abc.abstractmethod
    def frame(self) -> Any:
        """A pandas DataFrame, an Arrow table or a dict of columns: the same at every call."""
