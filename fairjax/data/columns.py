"""Decides whether a column holds numbers or categories, and parses it."""

import re
from typing import Literal, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairjax.errors import InputError

Decimal = Literal[".", ","] | None  # None: the file does not show which mark it uses.

MISSING = ("", "?", "na", "n/a", "#n/a", "nan", "null")
_UNITS = r"[$€£¥%\s\x{a0}\x{202f}']"
_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0{1,2}")
_LOOKS_LIKE_DATE = r"^(\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}|\d\d?[- ]\pL{3,}[- ]\d+|\pL{3,} \d\d?, \d+)"
_DAY_FORMATS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y"),
    *("%m-%d-%Y", "%d %b %Y", "%d-%b-%Y", "%b %d, %Y"),
)
_SECONDS_A_DAY = 86_400


class Categories(NamedTuple):
    """A column as codes into `names`. A missing value has the code -1."""

    codes: np.ndarray
    names: tuple[str, ...]

    def take(self, rows: np.ndarray) -> Self:
        return self._replace(codes=self.codes[rows])

    def counts(self) -> np.ndarray:
        return np.bincount(self.codes + 1, minlength=len(self.names) + 1)[1:]


def fold(text: str) -> str:
    """The form in which spellings of one value agree: ` Yes` and `yes`, `1.0` and `1`."""
    text = " ".join(text.split()).casefold()
    return whole[1] if (whole := _WHOLE_NUMBER.fullmatch(text)) else text


def parse_categories(column: pa.ChunkedArray) -> Categories:
    """Categories in alphabetical order, each named by its commonest spelling."""
    encoded = column.cast(pa.large_string()).combine_chunks().dictionary_encode("encode")
    spellings = [" ".join((text or "").split()) for text in encoded.dictionary.to_pylist()]
    indices = np.from_dlpack(encoded.indices)
    keys = [fold(spelling) for spelling in spellings]
    rarest_first = np.argsort(np.bincount(indices, minlength=len(keys)), kind="stable")
    names = {keys[i]: spellings[i] for i in rarest_first if keys[i] not in MISSING}
    codes = {key: code for code, key in enumerate(sorted(names))}
    recode = np.array([codes.get(key, -1) for key in keys], np.int32)
    return Categories(recode[indices], tuple(names[key] for key in codes))


def parse_feature(name: str, column: pa.ChunkedArray, decimal: Decimal) -> np.ndarray | Categories:
    """Float64 with NaN for missing values, if the column holds numbers or dates."""
    kind = column.type
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return _days(column)
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return _floats(column)
    categories = parse_categories(column)
    # Most text has no value that could be a number or a date, and needs no closer look.
    if not any(re.match(r"[\W\d]|\w+ \d\d?, \d|inf", text, re.I) for text in categories.names):
        return categories
    texts = pa.array(categories.names, pa.string())
    for kind, values in (("number", _numbers(name, texts, decimal)), ("date", _dates(name, texts))):
        if _holds_mostly(kind, name, categories, ~np.isnan(values)):
            return np.append(values, np.nan)[categories.codes]
    return categories


def _holds_mostly(kind: str, name: str, column: Categories, parsed: np.ndarray) -> bool:
    """Whether all values parsed. Raises if only most did: one typo must not change a type."""
    counts = column.counts()
    if parsed.all() or counts[parsed].sum() <= counts[~parsed].sum():
        return bool(parsed.all())
    row = int(np.argmax(np.append(~parsed, False)[column.codes]))
    raise InputError(
        f"Column {name!r} holds {kind}s, but data row {row + 1:,} has "
        f"{column.names[column.codes[row]]!r}. Correct or empty that cell, or list the column "
        "under data.categorical or data.drop."
    )


def _floats(column: pa.Array | pa.ChunkedArray) -> np.ndarray:
    floats = column.cast(pa.float64(), safe=False)
    if isinstance(floats, pa.ChunkedArray):
        floats = floats.combine_chunks()
    return np.from_dlpack(floats.fill_null(np.nan) if floats.null_count else floats)


def _numbers(name: str, texts: pa.Array, decimal: Decimal) -> np.ndarray:
    bare = pc.replace_substring(pc.replace_substring_regex(texts, _UNITS, ""), "\u2212", "-")
    point, grouping = (",", ".") if decimal == "," else (".", ",")
    digits = rf"(\d+|\d{{1,3}}([{grouping}]\d{{3}})+)"
    number = rf"^[-+]?(({digits}([{point}]\d*)?|[{point}]\d+)(e[-+]?\d+)?|inf(inity)?)$"
    is_number = pc.match_substring_regex(bare, number, ignore_case=True)
    grouped = texts.filter(pc.and_(is_number, pc.match_substring(bare, ",")))
    if decimal is None and len(grouped):
        raise InputError(
            f"In column {name!r}, the comma of {grouped[0].as_py()!r} could mark decimals or "
            "thousands. Set data.decimal to ',' or '.'."
        )
    plain = pc.replace_substring(pc.replace_substring(bare, grouping, ""), point, ".")
    return _floats(pc.if_else(is_number, plain, None))


def _dates(name: str, texts: pa.Array) -> np.ndarray:
    """Days since 1970 by the format that reads the most values. The time of day is ignored."""
    looks_like_date = pc.match_substring_regex(texts, _LOOKS_LIKE_DATE)
    if not pc.any(looks_like_date).as_py():
        return np.full(len(texts), np.nan)
    days = pc.replace_substring_regex(texts, r"[ T]\d\d?:\d\d.*$", "")
    # %Y would take the 24 of 01/02/24 for the year 24.
    short_year = not pc.any(pc.match_substring_regex(days, r"\d{4}")).as_py()
    formats = (
        [form.replace("%Y", "%y") for form in _DAY_FORMATS[3:]] if short_year else _DAY_FORMATS
    )
    readings = [_days(pc.strptime(days, form, "s", error_is_null=True)) for form in formats]
    best, second = sorted(readings, key=lambda values: np.isnan(values).sum())[:2]
    if not np.isnan(second).any() and (differ := best != second).any():
        raise InputError(
            f"In column {name!r}, {texts[int(differ.argmax())].as_py()!r} could put the day or the "
            "month first. Write dates as YYYY-MM-DD, or list the column under data.drop."
        )
    return best


def _days(column: pa.Array | pa.ChunkedArray) -> np.ndarray:
    seconds = column.cast(pa.timestamp("s"), safe=False).cast(pa.int64())
    return np.floor(_floats(seconds) / _SECONDS_A_DAY)
