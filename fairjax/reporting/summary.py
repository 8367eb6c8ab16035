"""Means over seeds and over data settings, and paired differences from ERM."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

from fairjax.reporting.settings import describe

Row = Mapping[str, Any]  # One run on one attribute.
BySeed = Mapping[int, float | None]


class Estimate(NamedTuple):
    """A mean over seeds with its standard error. What cannot be estimated is NaN."""

    mean: float
    error: float
    seeds: int  # On how many the value was defined.

    @classmethod
    def of(cls, values: Iterable[float | None]) -> Self:
        defined = [value for value in values if value is not None]
        if len(defined) < 2:
            return cls(defined[0] if defined else math.nan, math.nan, len(defined))
        mean = statistics.fmean(defined)
        variance = math.fsum((value - mean) ** 2 for value in defined) / (len(defined) - 1)
        return cls(mean, math.sqrt(variance / len(defined)), len(defined))

    @classmethod
    def across(cls, settings: Sequence[BySeed]) -> Self:
        """Each setting counts once. The error is that of each seed's mean over the settings.

        Settings share their seeds' splits, so they are no independent draws. Unless all have the
        same seeds, there is no error.
        """
        defined = [{s: v for s, v in one.items() if v is not None} for one in settings]
        if not (defined := list(filter(None, defined))):
            return cls.of([])
        if all(one.keys() == defined[0].keys() for one in defined):
            return cls.of(statistics.fmean(one[seed] for one in defined) for seed in defined[0])
        mean = statistics.fmean(statistics.fmean(one.values()) for one in defined)
        return cls(mean, math.nan, min(map(len, defined)))


class Series(NamedTuple):
    """The rows of one method, setting and attribute, by seed."""

    rows: dict[int, Row]

    @property
    def first(self) -> Row:
        return next(iter(self.rows.values()))

    @property
    def variant(self) -> str:
        """The part of the setting that is not about the data."""
        return describe({k: v for k, v in self.first["point"].items() if not k.startswith("data.")})

    @property
    def name(self) -> str:
        """Tells it from the other series on the same data."""
        return f"{self.first['method']} {self.variant}".rstrip()

    def values(self, metric: str) -> BySeed:
        return {seed: row.get(metric) for seed, row in self.rows.items()}

    def changes(self, baseline: Series, metric: str) -> BySeed:
        """Paired by seed, which cancels the luck of the split."""
        ours, theirs = self.values(metric), baseline.values(metric)
        pairs = {seed: (ours[seed], theirs[seed]) for seed in sorted(ours.keys() & theirs.keys())}
        return {seed: None if a is None or b is None else a - b for seed, (a, b) in pairs.items()}

    def estimate(self, metric: str) -> Estimate:
        return Estimate.of(self.values(metric).values())


def by_attribute(rows: Iterable[Row]) -> dict[str | None, list[Series]]:
    """Groups rows into series, keeping their order."""
    grouped: dict[Any, dict[Any, dict[int, Row]]] = defaultdict(lambda: defaultdict(dict))
    for row in rows:
        grouped[row["attribute"]][row["method"], row["setting"]][row["seed"]] = row
    return {name: [Series(rows) for rows in found.values()] for name, found in grouped.items()}


def baseline_of(series: Series, among: Sequence[Series]) -> Series | None:
    """ERM, fitted in the same way.

    That is the model that a search started from. Otherwise it is the `erm` series with the same
    data and model whose training options differ least, from the same work directory if possible.
    """
    if series.first["name"] == "erm":
        return None
    if series.first.get("unweighted"):
        name = {"method": "unweighted", "setting": "", "point": {}}
        return Series({seed: row["unweighted"] | name for seed, row in series.rows.items()})
    ours = series.first["fitting"]

    def differences(other: Series) -> list[str]:
        theirs = other.first["fitting"]
        return [key for key in ours | theirs if ours.get(key) != theirs.get(key)]

    comparable = [
        other
        for other in among
        if other.first["name"] == "erm"
        and other.first["data"] == series.first["data"]
        and all(key.startswith("train.") for key in differences(other))
    ]

    def distance(other: Series) -> tuple[int, bool]:
        return len(differences(other)), other.first.get("source") != series.first.get("source")

    return min(comparable, key=distance, default=None)
