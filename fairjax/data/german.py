"""The Statlog German credit data (Hofmann, 1994; CC BY 4.0)."""

from fairjax.data.sources import TableOptions
from fairjax.options import OneOrMore


class German(TableOptions):
    """Whether each of 1,000 borrowers was a good credit risk."""

    name: str = "german"
    label: str = "good_credit"
    sensitive: OneOrMore[str] = ("sex",)
