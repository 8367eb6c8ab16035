"""ProPublica's COMPAS data (Angwin, Larson, Mattu and Kirchner, 2016)."""

from fairjax.data.sources import TableOptions
from fairjax.options import OneOrMore


class Compas(TableOptions):
    """Whether each of 6,150 defendants was charged again within two years."""

    name: str = "compas"
    label: str = "two_year_recid"
    sensitive: OneOrMore[str] = ("race", "sex")
