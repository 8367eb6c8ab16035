"""Encodes rows that a model has not seen, in the way that its training table was."""

import functools
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairjax.data.columns import (
    Categories,
    Decimal,
    floats,
    fold,
    parse_categories,
    parse_feature,
    read_dates,
    read_numbers,
)
from fairjax.data.layout import Feature, Layout, Numbers
from fairjax.errors import InputError, listing, suggest

_TIME_OF_DAY = r"[ T]\d\d?:.*"


def find_places(wanted: Sequence[str], names: Sequence[str]) -> dict[str, int]:
    """The place among `names` of each column that a model reads."""
    places: dict[str, list[int]] = {}
    for place, name in enumerate(names):
        places.setdefault(fold(name), []).append(place)
    if absent := [name for name in wanted if fold(name) not in places]:
        spare = [name for name in names if name and fold(name) not in map(fold, wanted)]
        hint = suggest(absent[0], spare) if spare else ""
        remedy = hint if hint.startswith("Did you mean") else "Add it, even if it is empty."
        raise InputError(
            f"The table has no column {listing(absent)}, which the model reads. {remedy}"
        )
    found = {}
    for name in wanted:
        alike = places[fold(name)]
        if len(matches := [place for place in alike if names[place] == name] or alike) > 1:
            raise InputError(f"The table has two columns named {name!r}. Rename or remove one.")
        found[name] = matches[0]
    return found


class Encoder:
    """Takes the parts of one table in turn, and keeps count of what the model never saw.

    `read` goes through all of them. Only dates need it, as one part may not show their order.
    """

    def __init__(
        self,
        layout: Layout,
        names: Sequence[str],
        decimal: Decimal,
        read: Callable[[], Iterable[pa.Table]],
    ) -> None:
        self._layout, self._decimal, self._read = layout, decimal, read
        self._places = find_places([feature.name for feature in layout.features], names)
        self._rows = 0
        self._unknown: Counter[str] = Counter()
        self._missing: Counter[str] = Counter()

    def encode(self, part: pa.Table) -> np.ndarray:
        features = self._layout.features
        columns = {one.name: self._parse(one, part[self._places[one.name]]) for one in features}
        matrix, start = self._layout.encode(columns), 0
        for feature in features:
            missing = columns[feature.name].missing()
            if not feature.flags_missing:
                self._missing[feature.name] += int(missing.sum())
            if feature.levels is not None:
                known = matrix[:, start : start + feature.width].any(axis=1)
                self._unknown[feature.name] += int((~known & ~missing).sum())
            start += feature.width
        self._rows += len(part)
        return matrix

    def notices(self) -> list[str]:
        what = (
            (self._unknown, "a category that the model does not know, and ignores"),
            (self._missing, "no value, which no row of the training table lacked"),
        )
        return [
            f"In column {name!r}, {count:,} of {self._rows:,} rows have {text}."
            for counts, text in what
            for name, count in counts.items()
            if count
        ]

    def _parse(self, feature: Feature, column: pa.ChunkedArray) -> Numbers | Categories:
        name, kind = feature.name, column.type
        if feature.levels is not None:
            return parse_categories(name, column)
        if feature.is_date:
            is_typed = pa.types.is_timestamp(kind) or pa.types.is_date(kind)
            values = parse_feature(name, column, None) if is_typed else self._dates(name, column)
        else:
            values = self._numbers(name, column)
        assert isinstance(values, np.ndarray)
        return Numbers.narrow(name, values, feature.origin, first_row=self._rows)

    def _numbers(self, name: str, column: pa.ChunkedArray) -> np.ndarray:
        kind = column.type
        if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
            return floats(column)
        if (
            pa.types.is_string(kind)
            and (plain := _plain_numbers(column, self._decimal)) is not None
        ):
            return plain
        texts = parse_categories(name, column)
        return self._by_row(
            name, "numbers", texts, read_numbers(name, texts.names, self._decimal)[0]
        )

    def _dates(self, name: str, column: pa.ChunkedArray) -> np.ndarray:
        texts, days = _days(name, column), self._all_days(name)
        return self._by_row(name, "dates", texts, np.array([days[fold(t)] for t in texts.names]))

    @functools.cached_property
    def _all_days(self) -> Callable[[str], dict[str, float]]:
        @functools.cache
        def of(name: str) -> dict[str, float]:
            columns = (part[self._places[name]] for part in self._read())
            texts = sorted({text for column in columns for text in _days(name, column).names})
            return dict(zip(map(fold, texts), read_dates(name, texts), strict=True))

        return of

    def _by_row(self, name: str, kind: str, texts: Categories, values: np.ndarray) -> np.ndarray:
        if (failed := np.append(np.isnan(values), False)[texts.codes]).any():
            row = int(failed.argmax())
            raise InputError(
                f"The model reads {kind} in column {name!r}, but data row {self._rows + row + 1:,} "
                f"has {texts.names[texts.codes[row]]!r}. Correct or empty such cells."
            )
        return np.append(values, np.nan)[texts.codes]


def _plain_numbers(column: pa.ChunkedArray, decimal: Decimal) -> np.ndarray | None:
    """Arrow reads bare numbers a hundred times as fast as `read_numbers` reads any."""
    doubtful = {".": "", ",": ".", None: ".,"}[decimal]
    if any(pc.any(pc.match_substring(column, mark)).as_py() for mark in doubtful):
        return None
    text = pc.replace_substring(column, ",", ".") if decimal == "," else column
    if pc.min(pc.binary_length(text)).as_py() == 0:
        text = pc.if_else(pc.equal(text, ""), None, text)
    try:
        return floats(text.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None


def _days(name: str, column: pa.ChunkedArray) -> Categories:
    text = column.cast(pa.large_string())
    return parse_categories(name, pc.replace_substring_regex(text, _TIME_OF_DAY, ""))
