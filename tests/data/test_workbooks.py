"""What only a workbook can hold. `test_reading` compares plain ones with CSV files."""

import zipfile

import numpy as np
import openpyxl
import pytest

from fairjax.errors import InputError
from tests.helpers import loans, table_from

FRAME = loans(60)
ROWS = [list(FRAME.columns), *FRAME.to_numpy().tolist()]


def save(tmp_path, edit=lambda book: None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in (sheets or {"Loans": ROWS}).items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    edit(book)
    book.save(tmp_path / "t.xlsx")
    return tmp_path / "t.xlsx"


def with_debts(tmp_path, *cells):
    def edit(book):
        for row, cell in enumerate(cells, 2):
            book["Loans"].cell(row, 2, cell)

    return save(tmp_path, edit)


def test_the_sheet_with_the_label_is_read_from_below_its_title(tmp_path):
    rows = [["Label:", "y"], [], *ROWS[:9], [], *ROWS[9:]]
    table = table_from(save(tmp_path, Notes=[["Loans of 2024"]], Empty=[], Loans=rows))
    np.testing.assert_array_equal(table.features[:, 1], np.float32(FRAME.debt))
    assert table.row_ids.tolist() == [*range(8), *range(9, 61)]
    assert table.notices == ()


def test_of_two_such_sheets_one_is_named_or_hidden(tmp_path):
    path = save(tmp_path, Old=ROWS, New=ROWS[:41])
    with pytest.raises(InputError, match=r"More than one sheet.*'Old', 'New'"):
        table_from(path)
    with pytest.raises(InputError, match=r"no sheet 'Neww'. Did you mean 'New'"):
        table_from(path, sheet="Neww")
    with pytest.raises(InputError, match=r"No sheet .* has a column 'z'"):
        table_from(path, label="z")
    assert len(table_from(path, sheet="new").features) == 40
    path = save(
        tmp_path, lambda b: setattr(b["Old"], "sheet_state", "hidden"), New=ROWS[:41], Old=ROWS
    )
    assert len(table_from(path).features) == 40


@pytest.mark.parametrize(
    ("cells", "decimal", "values"),
    [
        ((1.412, "n/a", "#N/A", None, " 2.5"), None, [1.412, np.nan, np.nan, FRAME.debt[3], 2.5]),
        ((1.412, "1.000,5"), ",", [1.412, 1000.5]),
    ],
)
def test_numbers_may_be_typed_as_text(tmp_path, cells, decimal, values):
    table = table_from(with_debts(tmp_path, *cells), decimal=decimal)
    np.testing.assert_array_equal(table.features[: len(values), 1], np.float32(values))


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ((1, "#DIV/0!"), "data row 2 has '#DIV/0!'"),
        ((*[1.412] * 59, "1,5"), "Use one decimal mark"),
    ],
)
def test_a_cell_that_is_no_number_is_named(tmp_path, cells, message):
    with pytest.raises(InputError, match=message):
        table_from(with_debts(tmp_path, *cells))


def test_merged_cells_share_their_value(tmp_path):
    table = table_from(save(tmp_path, lambda book: book["Loans"].merge_cells("B3:B5")))
    np.testing.assert_array_equal(table.features[:5, 1], np.float32(FRAME.debt[[0, 1, 1, 1, 4]]))


def test_open_document(tmp_path):
    def cell(value):
        kind = "string" if isinstance(value, str) else "float"
        key = "string-value" if kind == "string" else "value"
        return f'<table:table-cell office:value-type="{kind}" office:{key}="{value}"/>'

    rows = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in ROWS)
    with zipfile.ZipFile(tmp_path / "t.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="Loans">{rows}</table:table>')
    expected = table_from(save(tmp_path)).features
    np.testing.assert_array_equal(table_from(tmp_path / "t.ods").features, expected)


def test_files_that_hold_no_sheet_of_rows(tmp_path):
    for rows in ([], ROWS[:1]):
        with pytest.raises(InputError, match="is empty"):
            table_from(save(tmp_path, Loans=rows))
    (tmp_path / "cut.xlsx").write_bytes(save(tmp_path).read_bytes()[:-200])
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("t.csv", FRAME.to_csv())
    for name in ("cut.xlsx", "t.zip"):
        with pytest.raises(InputError, match="as a workbook"):
            table_from(tmp_path / name)
    FRAME.to_csv(tmp_path / "text.xls", sep="\t")
    assert len(table_from(tmp_path / "text.xls").features) == 60
    with pytest.raises(InputError, match="is not a workbook"):
        table_from(tmp_path / "text.xls", sheet="Loans")
