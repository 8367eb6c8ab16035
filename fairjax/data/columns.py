"""Decides whether a column holds numbers, dates or categories, and parses it."""

import contextlib
import datetime
import itertools
import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pyarrow as pa

from fairjax.errors import CONFIG, InputError, Terms, aside, listing, suggest

Decimal = Literal[".", ","] | None  # None: the file does not show which mark it uses.

MISSING = ("", "?", "na", "n/a", "#n/a", "nan", "null", "<na>", "\\n")

_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0{1,2}")
_BARE_NUMBER = re.compile(r"-?\d[\d.,]*")
_UNITS = re.compile(r"[$¢£¥฿\u20a0-\u20cf%]|(?<!\d) | (?!\d)")
_NUMBER = (  # Digits are grouped in threes or, as in India, in twos before the last three.
    r"[-+]?(((\d+|[1-9]\d{{0,2}}([{1}]\d\d)*([{1}' ]\d{{3}})+)([{0}]\d*)?|[{0}]\d+)(e[-+]?\d+)?"
    r"|inf(inity)?)"
)
_OTHER_MARK = {".": ",", ",": "."}
_DAY = re.compile(
    r"(\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d\d?[- ][a-z]{3,}[- ]\d+|[a-z]{3,} \d\d?, \d+)"
    r"([ T]\d\d?:.*)?",
    re.IGNORECASE,
)
_DAY_FORMATS = (
    *(mark.join(("%Y", "%m", "%d")) for mark in "-/."),
    *(mark.join(("%d", "%m", year)) for mark in "-/." for year in ("%Y", "%y")),
    *(mark.join(("%m", "%d", year)) for mark in "-/" for year in ("%Y", "%y")),
    *("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y"),
)


class Categories(NamedTuple):
    """A column as codes into `names`. A missing value has the code -1."""

    codes: np.ndarray
    names: tuple[str, ...]

    def take(self, rows: np.ndarray) -> Self:
        return self._replace(codes=self.codes[rows])

    def without_unused(self) -> Self:
        """These values without the names that no row has."""
        used = self.counts() > 0
        recode = np.append(used.cumsum() - 1, -1).astype(self.codes.dtype)
        names = tuple(itertools.compress(self.names, used))
        return self._replace(codes=recode[self.codes], names=names)

    def missing(self) -> np.ndarray:
        return self.codes < 0

    def counts(self) -> np.ndarray:
        return np.bincount(self.codes + 1, minlength=len(self.names) + 1)[1:]


def fold(text: str) -> str:
    """The form in which spellings of one value agree: ` Yes` and `yes`, `1.0` and `1`."""
    text = " ".join(unicodedata.normalize("NFC", text).split()).casefold()
    return whole[1] if (whole := _WHOLE_NUMBER.fullmatch(text)) else text


def find_column(name: str, names: Iterable[str], role: str) -> str:
    """The file's spelling of a configured column name."""
    names = list(names)
    matches = sorted({found for found in names if fold(found) == fold(name)})
    if not matches:
        # Names with a number among them are most likely a row of data, and so are not listed.
        is_row = any(map(_BARE_NUMBER.fullmatch, names))
        remedy = suggest(name, names, "Check the name, and the file's header." * is_row)
        raise InputError(f"{role}: the table has no column {name!r}. {remedy}")
    if len(matches) > 1:
        raise InputError(
            f"{role}: {name!r} could be any of the columns {listing(matches)}, as letter case is "
            "ignored. Rename or remove all but one."
        )
    return matches[0]


def to_column(values: Any) -> pa.ChunkedArray:
    """A column of a frame. What Arrow cannot hold, and the ranges of `pandas.cut`, become text."""
    if isinstance(values, pa.ChunkedArray):
        return values
    unfit = (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError, OverflowError)
    with contextlib.suppress(*unfit):
        if "pandas.interval" not in str((array := pa.array(values, from_pandas=True)).type):
            return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])
    # The other marks of pandas, `nan` and `<NA>`, are missing as text too.
    return pa.chunked_array([["" if v is None or str(v) == "NaT" else str(v) for v in values]])


def parse_categories(name: str, column: pa.ChunkedArray) -> Categories:
    """Categories in alphabetical order, each named by its commonest spelling."""
    if not is_flat(column.type):
        raise InputError(f"Column {name!r} holds {column.type} values. Make them text or numbers.")
    encoded = column.cast(pa.large_string()).combine_chunks().dictionary_encode("encode")
    spellings = [" ".join((text or "").split()) for text in encoded.dictionary.to_pylist()]
    indices: np.ndarray = np.from_dlpack(encoded.indices)
    keys = [fold(spelling) for spelling in spellings]
    rarest_first = np.argsort(np.bincount(indices, minlength=len(keys)), kind="stable")
    names = {keys[i]: spellings[i] for i in rarest_first.tolist() if keys[i] not in MISSING}
    codes = {key: code for code, key in enumerate(sorted(names))}
    recode = np.array([codes.get(key, -1) for key in keys], np.int32)
    return Categories(recode[indices], tuple(names[key] for key in codes))


def is_flat(kind: pa.DataType) -> bool:
    """Whether such values can be written as text."""
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    kind = getattr(kind, "storage_type", kind)
    return not (pa.types.is_nested(kind) or "binary" in str(kind))


def is_text(kind: pa.DataType) -> bool:
    return pa.types.is_string(kind) or pa.types.is_large_string(kind)


def typed_numbers(column: pa.ChunkedArray) -> np.ndarray | None:
    """In float64, unless it is text: numbers, dates as days since 1970, durations as seconds."""
    kind = column.type
    if is_date(kind):
        seconds = column.cast(pa.timestamp("s"), safe=False).cast(pa.int64())
        return floats(seconds) // (24 * 60 * 60)
    if pa.types.is_duration(kind):  # Files differ in the unit that they count.
        return floats(column.cast(pa.int64())) / 1000 ** ("s", "ms", "us", "ns").index(kind.unit)
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return floats(column)
    return None


def parse_feature(
    name: str, column: pa.ChunkedArray, decimal: Decimal, terms: Terms = CONFIG
) -> np.ndarray | Categories:
    """Numbers and dates, be they typed or text, become float64 with NaN for missing values."""
    if (values := typed_numbers(column)) is not None:
        return values
    categories = parse_categories(name, column)
    values, looks_numeric = read_numbers(name, categories.names, decimal, terms)
    if not _all_parsed("numbers", name, categories, values, looks_numeric, terms):
        values = read_dates(name, categories.names)
        if not _all_parsed("dates", name, categories, values, ~np.isnan(values), terms):
            return categories
    return np.append(values, np.nan)[categories.codes]


def is_date(kind: pa.DataType) -> bool:
    return pa.types.is_timestamp(kind) or pa.types.is_date(kind)


def holds_dates(column: pa.ChunkedArray) -> bool:
    """Of a column that `parse_feature` has turned into numbers."""
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if "string" not in str(kind):
        return is_date(kind)
    texts = (fold(text.as_py() or "") for text in column)
    return bool(_DAY.fullmatch(next((text for text in texts if text not in MISSING), "")))


def _all_parsed(
    kind: str, name: str, column: Categories, values: np.ndarray, of_kind: np.ndarray, terms: Terms
) -> bool:
    """Raises if some values failed, though most rows or most distinct values look `of_kind`.

    Neither a typing error nor a common word for "missing" may turn numbers into categories.
    """
    failed, votes = np.isnan(values), np.where(of_kind, 1, -1)
    if not failed.any() or max(votes.sum(), votes @ column.counts()) <= 0:
        return not failed.any()
    row = int(np.argmax(np.append(failed, False)[column.codes]))
    code = column.codes[row]
    found = f"has {column.names[code]!r}" if terms.quotes_cells else "does not"
    remedy = (
        f"Use one decimal mark throughout{aside(terms.decimal)}"
        if of_kind[code]
        else "Correct or empty such cells"
    )
    raise InputError(f"Column {name!r} holds {kind}, but data row {row + 1:,} {found}. {remedy}.")


def floats(column: pa.ChunkedArray) -> np.ndarray:
    """A numeric column in float64, with NaN for missing values."""
    values = column.cast(pa.float64(), safe=False).combine_chunks()
    return np.from_dlpack(values.fill_null(np.nan) if values.null_count else values)


def two_levels(condition: np.ndarray, if_false: str, if_true: str) -> pa.ChunkedArray:
    """A column of text that names the two outcomes of a condition."""
    return pa.chunked_array([np.where(condition, if_true, if_false)])


def read_numbers(
    name: str, texts: Sequence[str], decimal: Decimal, terms: Terms
) -> tuple[np.ndarray, np.ndarray]:
    """The values, and which texts would be numbers with either decimal mark."""
    bare = [_UNITS.sub("", text).replace("\N{MINUS SIGN}", "-") for text in texts]
    values = _with_mark(bare, decimal or ".")
    if decimal and not np.isnan(values).any():
        return values, np.ones(len(values), bool)
    other = _with_mark(bare, _OTHER_MARK[decimal or "."])
    parsed, other_parsed = ~np.isnan(values), ~np.isnan(other)
    if decimal is None and other_parsed.sum() > parsed.sum():
        values = other
    elif decimal is None and (parsed == other_parsed).all() and (values != other)[parsed].any():
        example = texts[int(np.argmax(parsed & (values != other)))]
        raise InputError(
            f"In column {name!r}, the mark in {example!r} could set off decimals or thousands. "
            f"Set {terms.decimal} to ',' or '.'."
        )
    return values, parsed | other_parsed


def _with_mark(texts: Sequence[str], point: str) -> np.ndarray:
    """Reads numbers whose thousands may be grouped. Other texts give NaN."""
    grouping = _OTHER_MARK[point]
    number = re.compile(_NUMBER.format(point, grouping), re.IGNORECASE | re.ASCII)
    plain = str.maketrans(point, ".", f"{grouping}' ")
    return np.array([float(t.translate(plain)) if number.fullmatch(t) else np.nan for t in texts])


def read_dates(name: str, texts: Sequence[str]) -> np.ndarray:
    """Reads dates by the one format that fits the most of them, ignoring the time of day."""
    days = [match[1] if (match := _DAY.fullmatch(text)) else None for text in texts]
    distinct = sorted(set(filter(None, days)))
    readings = [np.array([_day_number(day, form) for day in distinct]) for form in _DAY_FORMATS]
    best, second = sorted(readings, key=lambda values: np.isnan(values).sum())[:2]
    if not np.isnan(second).any() and (differ := best != second).any():
        raise InputError(
            f"In column {name!r}, {distinct[differ.argmax()]!r} could put the day or the month "
            "first. Write dates as YYYY-MM-DD."
        )
    numbers: dict[str | None, float] = dict(zip(distinct, best, strict=True))
    return np.array([numbers.get(day, np.nan) for day in days])


def _day_number(day: str, form: str) -> float:
    try:
        return (datetime.datetime.strptime(day, form) - datetime.datetime(1970, 1, 1)).days
    except ValueError:
        return math.nan
