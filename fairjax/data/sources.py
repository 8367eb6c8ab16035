"""The `data` section of a config."""

import math
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, StrictBool, field_validator

from fairjax.options import OneOrMore, Options


class DataOptions(Options):
    """What every table takes. A named data set is a subclass that fills in the defaults."""

    name: str
    label: str
    positive: StrictBool | str | None = None  # YAML reads a bare `yes` as a Boolean.
    sensitive: OneOrMore[str] = ()
    sensitive_as_input: bool = False
    drop: OneOrMore[str] = ()
    categorical: OneOrMore[str] = ()
    decimal: Literal[".", ","] | None = None
    split: tuple[float, ...] = (0.6, 0.2, 0.2)
    label_noise: float = Field(0.0, ge=0, lt=1)

    @field_validator("split")
    @classmethod
    def _check_split(cls, shares: tuple[float, ...]) -> tuple[float, ...]:
        if len(shares) != 3 or min(shares) <= 0 or not math.isclose(sum(shares), 1, abs_tol=0.011):
            raise ValueError("give three shares above 0 that add up to 1 (train, validation, test)")
        return shares

    @property
    def file(self) -> Path:
        return Path(__file__).parent / "packaged" / f"{self.name}.csv.gz"

    def before_splitting(self) -> Self:
        """These options without those that act after loading: equal for equal tables."""
        return self.model_copy(update={"split": (), "label_noise": 0.0})


class UserTable(DataOptions):
    """A user's CSV or Parquet file."""

    name: str = "table"
    path: Path

    @property
    def file(self) -> Path:
        return self.path
