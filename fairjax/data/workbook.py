"""Reads a sheet of an Excel or OpenDocument workbook."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from fairjax.data.columns import MISSING, Decimal, fold
from fairjax.data.dialect import HEADER_WITHIN, Header, choose_header, empty
from fairjax.errors import InputError, listing, suggest

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # A zip archive, and the container of .xls.


class Sheet(NamedTuple):
    header: Header
    rows: list[list[Any]]  # Those below the header.

    def column(self, place: int, as_text: bool, decimal: Decimal) -> pa.ChunkedArray:
        """Numbers if every cell is one or is missing. Otherwise the text that a CSV file has."""
        cells = [row[place] for row in self.rows]
        if not as_text and all(_is_number(cell) or fold(_text(cell)) in MISSING for cell in cells):
            return pa.chunked_array([[float(c) if _is_number(c) else None for c in cells]], "f8")
        return pa.chunked_array([[_text(cell, decimal) for cell in cells]], pa.string())


def read_sheet(path: Path, label: str, name: str | None, option: str) -> Sheet:
    """The sheet called `name`, or else the only visible one that has a column `label`.

    `option` is how the user names a sheet.
    """
    import python_calamine as calamine

    try:
        with path.open("rb") as file, calamine.load_workbook(file) as book:
            visible = [
                found.name
                for found in book.sheets_metadata
                if found.visible == calamine.SheetVisibleEnum.Visible
                and found.typ == calamine.SheetTypeEnum.WorkSheet
            ]
            names = visible if name is None else [_find_sheet(path, name, book.sheet_names)]
            try:
                sheets = [book.get_sheet_by_name(one, load_merged_cells=True) for one in names]
                merged = (sheet := _choose(path, sheets, label, option)).merged_cell_ranges
            except calamine.MergedCellsNotSupported:  # In OpenDocument.
                sheets = [book.get_sheet_by_name(one, load_merged_cells=False) for one in names]
                merged, sheet = [], _choose(path, sheets, label, option)
            # By default the library would give an empty cell for an error such as #DIV/0!.
            rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    except calamine.CalamineError as error:
        raise InputError(
            f"Cannot read {path} as a workbook: {error}. Unpack it if it is an archive, remove any "
            "password, or save the table as CSV."
        ) from None
    header = choose_header(_headers(rows), label) if rows else None
    if header is None or header.end == len(rows):
        raise empty(path)
    for (top, left), (bottom, _) in merged:  # Only the first of merged cells holds their value.
        if top >= header.end and left < len(header.names):
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    return Sheet(header, rows[header.end :])


def _find_sheet(path: Path, name: str, names: list[str]) -> str:
    if found := next((one for one in names if fold(one) == fold(name)), None):
        return found
    raise InputError(f"{path} has no sheet {name!r}. {suggest(name, names)}")


def _choose(path: Path, sheets: Sequence[Any], label: str, option: str) -> Any:
    def has_label(sheet: Any) -> bool:
        top = sheet.to_python(skip_empty_area=False, nrows=HEADER_WITHIN)
        return any(fold(_text(cell)) == fold(label) for row in top for cell in row)

    fitting = sheets if len(sheets) == 1 else list(filter(has_label, sheets))
    if len(fitting) != 1:
        names = listing(sheet.name for sheet in fitting or sheets)
        raise InputError(
            f"{'More than one' if fitting else 'No'} sheet of {path} has a column {label!r}. "
            f"Choose the sheet ({option}) from {names}."
        )
    return fitting[0]


def _headers(rows: list[list[Any]]) -> list[Header]:
    return [
        Header([" ".join(_text(cell).split()) for cell in row], "", end)
        for end, row in enumerate(rows[:HEADER_WITHIN], 1)
    ]


def _is_number(cell: Any) -> bool:
    return type(cell) in (int, float)


def _text(cell: Any, decimal: Decimal = ".") -> str:
    if not isinstance(cell, float):
        return str(getattr(cell, "value", cell))  # An error has its text as its value.
    if cell.is_integer():
        return str(int(cell))
    text = repr(cell)
    if decimal is None and text[-4:-3] == ".":
        text += "0"  # Or, among numbers that were typed as text, the point could group thousands.
    return text.replace(".", decimal or ".")
