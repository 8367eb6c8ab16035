"""Finds and checks the classes of a label column, and the groups of a sensitive one."""

import re
from collections.abc import Collection
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from fairjax.data.columns import Categories, find_column, fold, parse_categories
from fairjax.errors import CONFIG, InputError, Terms, listing, suggest

if TYPE_CHECKING:
    from fairjax.data.sources import DataOptions

MAX_CLASSES = 1000
MAX_GROUPS = 100
MIN_CLASS_ROWS = 3  # One for each split.
YES = ("1", "+1", "yes", "y", "true", "t")
NO = ("0", "-1", "no", "n", "false", "f")
_CODE = re.compile(r"(?!NO|OK)[A-Z]{2}")  # Beside EU or ZA, NA may be North America or Namibia.


def find_label_and_sensitive(options: DataOptions, names: Collection[str]) -> tuple[str, list[str]]:
    """The source's spelling of the label's name, and of the sensitive columns'."""
    label = find_column(options.label, names, "data.label")
    sensitive = [find_column(name, names, "data.sensitive") for name in options.sensitive]
    if label in sensitive:
        raise InputError(f"{label!r} is the label, so remove it from data.sensitive.")
    return label, sensitive


def order_classes(
    name: str, labels: Categories, positive: str | bool | None
) -> tuple[Categories, int | None]:
    """Checks the classes, and returns them with the code of the positive one, if there is one.

    Of two classes the positive one is always 1, because models have one logit for it.
    """
    _check_classes(name, labels)
    keys = [fold(text) for text in labels.names]
    if positive is None and len(keys) > 2:
        return labels, None
    if positive is None:
        if not (set(keys) & set(YES) and set(keys) & set(NO)):
            raise InputError(
                f"Which class of {name!r} is the positive one? Set data.positive to one of "
                f"{listing(labels.names)}."
            )
        positive = True
    wanted = (fold(positive),) if isinstance(positive, str) else YES if positive else NO
    code = next((code for code, key in enumerate(keys) if key in wanted), None)
    if code is None:
        raise InputError(
            f"data.positive: {name!r} has no class {positive!r}. {suggest(positive, labels.names)}"
        )
    if len(keys) == 2 and code == 0:
        return Categories(1 - labels.codes, labels.names[::-1]), 1
    return labels, code


def parse_levels(name: str, column: pa.ChunkedArray) -> Categories:
    """The classes or groups of a column. Rows would be lost if one were taken for missing."""
    levels = parse_categories(name, column)
    code = next(filter(_CODE.fullmatch, levels.names), None)
    if code and any(str(value).strip() == "NA" for value in column.unique().to_pylist()):
        raise InputError(
            f"In column {name!r}, 'NA' could be a code like {code!r}, or mean a missing value. "
            "Spell it out, or empty those cells."
        )
    return levels


def check_groups(name: str, column: Categories, terms: Terms = CONFIG) -> list[str]:
    """Raises unless the groups can be compared, and returns any notices about them."""
    if not 2 <= len(column.names) <= MAX_GROUPS:
        cuts = terms.cuts and f", or check the cut points ({terms.cuts}) of a numeric column"
        raise InputError(
            f"{terms.sensitive}: comparing groups takes 2 to {MAX_GROUPS} of them, but {name!r} "
            f"has {len(column.names):,}. Name a column of groups{cuts}."
        )
    missing = int(column.missing().sum())
    return [f"{missing:,} rows have no {name!r}, and count in none of its gaps."] if missing else []


def _check_classes(name: str, labels: Categories) -> None:
    if len(labels.names) < 2:
        raise InputError(
            f"The label {name!r} has a single class, {listing(labels.names)}. A classifier needs "
            "rows of at least two: check data.label and the file."
        )
    if len(labels.names) > MAX_CLASSES:
        raise InputError(
            f"The label {name!r} has {len(labels.names):,} classes, and the limit is "
            f"{MAX_CLASSES:,}. Set data.label to a column of classes."
        )
    if len(scarce := np.flatnonzero(labels.counts() < MIN_CLASS_ROWS)):
        classes = listing(labels.names[code] for code in scarce)
        raise InputError(
            f"The label {name!r} has fewer than {MIN_CLASS_ROWS} rows of {classes}, too few for "
            "training, validation and test. Correct or remove those rows or, if these are "
            "measurements, set data.label to a column of classes."
        )
