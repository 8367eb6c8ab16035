"""The Adult census data (Becker and Kohavi, 1996; CC BY 4.0)."""

from typing import ClassVar

from fairjax.data.sources import TableOptions
from fairjax.options import OneOrMore


class Adult(TableOptions):
    """Whether each of 48,842 people earned over 50,000 dollars a year."""

    name: str = "adult"
    label: str = "income_over_50k"
    sensitive: OneOrMore[str] = ("sex",)

    first_test_row: ClassVar[int | None] = 32_561
