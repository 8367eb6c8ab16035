"""Encodes new rows in the way that a model's training table was, and gives their logits."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairjax.data.columns import (
    Categories,
    Decimal,
    floats,
    fold,
    is_date,
    parse_categories,
    read_dates,
    read_numbers,
    typed_numbers,
)
from fairjax.data.files import Chunks
from fairjax.data.groups import form_groups, parts_of
from fairjax.data.layout import Feature, Numbers
from fairjax.errors import InputError, listing, suggest
from fairjax.experiment.saved_model import SavedModel

_BLOCK_VALUES = 1 << 22
_TIME_OF_DAY = r"[ T]\d\d?:.*"
_UNKNOWN = "a category that the model does not know, and ignores"
_MISSING = "no value, which no row of the training table lacked"


class Scorer:
    """Takes the parts of one table in turn, and keeps count of what the model never saw."""

    def __init__(self, model: SavedModel, source: Chunks) -> None:
        self._model, self._source = model, source
        grouping, names = model.predictor.grouping, source.schema.names
        self._places = _find_places([one.name for one in model.layout.features], names)
        wanted = parts_of(grouping.attribute, names) if grouping else []
        self._sensitive = _find_places(wanted, names)
        cut = {fold(name): points for name, points in model.layout.cuts.items()}
        self._cuts = {name: cut[fold(name)] for name in wanted if fold(name) in cut}
        self._days: dict[str, dict[str, float]] = {}
        self._rows = self._ungrouped = 0
        self._unseen: Counter[tuple[str, str]] = Counter()  # By column, and by what it has.

    def logits(self, part: pa.Table) -> np.ndarray:
        size = 1 << max(_BLOCK_VALUES // self._model.layout.width, 1).bit_length()
        blocks = (part.slice(start, size) for start in range(0, len(part), size))
        logits = [self._model.logits(self._encode(one), self._groups(one)) for one in blocks]
        return np.concatenate(logits)

    def notices(self) -> list[str]:
        notices = [
            f"In column {name!r}, {count:,} of {self._rows:,} rows have {what}."
            for (name, what), count in (+self._unseen).items()
        ]
        if self._ungrouped and (grouping := self._model.predictor.grouping):
            notices.append(
                f"The model predicts by group, and {self._ungrouped:,} rows have no "
                f"{grouping.attribute!r} that it knows. They are scored without one."
            )
        return notices

    def _groups(self, block: pa.Table) -> dict[str, Categories]:
        if not (grouping := self._model.predictor.grouping):
            return {}
        columns = {name: block[place] for name, place in self._sensitive.items()}
        decimal, terms = self._source.decimal, self._source.terms
        groups = form_groups(columns, [grouping.attribute], self._cuts, decimal, terms)
        self._ungrouped += int((grouping.places(groups) < 0).sum())
        return groups

    def _encode(self, part: pa.Table) -> np.ndarray:
        features = self._model.layout.features
        columns = {one.name: self._parse(one, part[self._places[one.name]]) for one in features}
        matrix, start = self._model.layout.encode(columns), 0
        for feature in features:
            missing = columns[feature.name].missing()
            if not feature.flags_missing:
                self._unseen[feature.name, _MISSING] += int(missing.sum())
            if feature.levels is not None:
                known = matrix[:, start : start + feature.width].any(axis=1)
                self._unseen[feature.name, _UNKNOWN] += int((~known & ~missing).sum())
            start += feature.width
        self._rows += len(part)
        return matrix

    def _parse(self, feature: Feature, column: pa.ChunkedArray) -> Numbers | Categories:
        name = feature.name
        if feature.levels is not None:
            return parse_categories(name, column)
        values = typed_numbers(column) if feature.is_date == is_date(column.type) else None
        if values is None:
            values = self._dates(name, column) if feature.is_date else self._numbers(name, column)
        return Numbers.narrow(name, values, feature.origin, first_row=self._rows)

    def _numbers(self, name: str, column: pa.ChunkedArray) -> np.ndarray:
        decimal, terms = self._source.decimal, self._source.terms
        if (plain := _plain_numbers(column, decimal)) is not None:
            return plain
        texts = parse_categories(name, column)
        values, _ = read_numbers(name, texts.names, decimal, terms)
        return self._by_row(name, "numbers", texts, values)

    def _dates(self, name: str, column: pa.ChunkedArray) -> np.ndarray:
        if name not in self._days:  # From all parts, as one may not show the order of their fields.
            columns = (part[self._places[name]] for part in self._source.read())
            found = sorted({text for one in columns for text in _days(name, one).names})
            self._days[name] = dict(zip(map(fold, found), read_dates(name, found), strict=True))
        texts, days = _days(name, column), self._days[name]
        return self._by_row(name, "dates", texts, np.array([days[fold(t)] for t in texts.names]))

    def _by_row(self, name: str, kind: str, texts: Categories, values: np.ndarray) -> np.ndarray:
        if (failed := np.append(np.isnan(values), False)[texts.codes]).any():
            row = int(failed.argmax())
            raise InputError(
                f"The model reads {kind} in column {name!r}, but data row {self._rows + row + 1:,} "
                f"has {texts.names[texts.codes[row]]!r}. Correct or empty such cells."
            )
        return np.append(values, np.nan)[texts.codes]


def _find_places(wanted: Sequence[str], names: Sequence[str]) -> dict[str, int]:
    """The place among `names` of each column that a model reads."""
    places: dict[str, list[int]] = {}
    for place, name in enumerate(names):
        places.setdefault(fold(name), []).append(place)
    if absent := [name for name in wanted if fold(name) not in places]:
        spare = [name for name in names if name and fold(name) not in map(fold, wanted)]
        remedy = suggest(absent[0], spare, "Add it, even if it is empty.")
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


def _plain_numbers(column: pa.ChunkedArray, decimal: Decimal) -> np.ndarray | None:
    """Arrow reads bare numbers a hundred times as fast as `read_numbers` reads any."""
    if not pa.types.is_string(column.type):
        return None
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
