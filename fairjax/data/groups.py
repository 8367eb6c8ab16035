"""Forms the groups that are compared: by a column's values, by cut points, or by intersection."""

import functools
import itertools
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np
import pyarrow as pa

from fairjax.data.columns import Categories, Decimal, find_column, fold, parse_feature
from fairjax.data.labels import parse_levels
from fairjax.errors import CONFIG, InputError, Terms

CROSS = "+"  # The attribute `sex+race` is the intersection of two columns.


def form_groups(
    columns: Mapping[str, pa.ChunkedArray],
    attributes: Iterable[str],
    cuts: Mapping[str, Sequence[float]] | None = None,
    decimal: Decimal = ".",
    terms: Terms = CONFIG,
) -> dict[str, Categories]:
    """Each attribute's groups, under the file's spelling of its name.

    Args:
        columns: As `read_columns` gives them, with `names_to_read(attributes)` as text.
        attributes: Names of columns, or of intersections such as `sex+age`.
        cuts: For a numeric column, the values at which a new group begins.
        decimal: The file's decimal mark.
        terms: What messages call these options.
    """
    sources = [columns_of(attribute, columns, terms.sensitive) for attribute in attributes]
    used = list(dict.fromkeys(itertools.chain(*sources)))
    edges = {find_column(name, columns, terms.cuts): at for name, at in (cuts or {}).items()}
    if unused := next((name for name in edges if name not in used), None):
        raise InputError(f"There are cut points for {unused!r}, so add it to {terms.sensitive}.")
    groups = {
        name: _cut(name, columns[name], edges[name], decimal, terms)
        if name in edges
        else parse_levels(name, columns[name])
        for name in used
    }
    return {
        CROSS.join(names): functools.reduce(_intersect, (groups[name] for name in names))
        for names in sources
    }


def names_to_read(attributes: Iterable[str]) -> list[str]:
    """All that may be columns of these attributes, for before the header is known."""
    return [name for attribute in attributes for name in (attribute, *attribute.split(CROSS))]


def columns_of(attribute: str, names: Collection[str], role: str = CONFIG.sensitive) -> list[str]:
    """The columns that an attribute is made of."""
    found = (find_column(part.strip(), names, role) for part in parts_of(attribute, names))
    return list(dict.fromkeys(found))


def parts_of(attribute: str, names: Collection[str]) -> list[str]:
    """A column whose own name has a `+` is not split."""
    return [attribute] if fold(attribute) in map(fold, names) else attribute.split(CROSS)


def _cut(
    name: str, column: pa.ChunkedArray, points: Sequence[float], decimal: Decimal, terms: Terms
) -> Categories:
    values, edges = parse_feature(name, column, decimal, terms), np.unique(points).tolist()
    if not edges or not np.isfinite(edges).all():
        raise InputError(f"The cut points for {name!r} must be one or more finite numbers.")
    if isinstance(values, Categories):
        raise InputError(f"Column {name!r} does not hold numbers. Remove its cut points.")
    shown = [f"{edge:.15g}" for edge in edges]
    between = (f"{low} to under {high}" for low, high in itertools.pairwise(shown))
    codes = np.where(np.isnan(values), -1, np.digitize(values, edges)).astype(np.int32)
    names = (f"under {shown[0]}", *between, f"{shown[-1]} or over")
    return Categories(codes, names).without_unused()


def _intersect(first: Categories, second: Categories) -> Categories:
    """The pairs that occur. A row that lacks either part has no group."""
    known, size = ~(first.missing() | second.missing()), len(second.names)
    pairs = first.codes.astype(np.int64) * size + second.codes
    codes = np.full(len(pairs), -1, np.int32)
    found, codes[known] = np.unique(pairs[known], return_inverse=True)
    names = (f"{first.names[pair // size]} & {second.names[pair % size]}" for pair in found)
    return Categories(codes, tuple(names))
