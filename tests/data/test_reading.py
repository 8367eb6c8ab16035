import gzip

import numpy as np
import pandas as pd
import pytest

from fairjax.data import delimited
from fairjax.errors import InputError
from tests.helpers import excel, loans, table_from

FRAME = loans(60).assign(
    region=lambda frame: frame.region.replace("west", "côte"),
    amount=np.arange(60) * 125.25,
    opened=pd.date_range("2021-03-05", periods=60, freq="3D"),
)
CLEAN = FRAME.to_csv(index=False)
HEADER, BODY = CLEAN.split("\n", 1)


def dated(form):
    return FRAME.to_csv(index=False, date_format=form).encode()


SAVED_AS = {
    "semicolons": FRAME.to_csv(index=False, sep=";", decimal=",").encode(),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=",").encode(),
    "tabs in UTF-16": FRAME.to_csv(index=False, sep="\t").encode("utf-16"),
    "Windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old Mac": CLEAN.replace("\n", "\r").encode(),
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "title": f"Loans by region, y\n\n,,,\n{CLEAN}".encode(),
    "empty rows": f"{HEADER}\n\n,,,,,,\n  \n{BODY},,,,,,\n\n".encode(),
    "spaces": CLEAN.replace(",", " , ").encode(),
    "letter case": (
        HEADER + "\n" + BODY.replace("north", "North", 3).replace(",f,", ",F,", 4)
    ).encode(),
    "padded title": f"Label:,y,,,,,\n{CLEAN}".encode(),
    "index saved twice": FRAME.rename_axis("Unnamed: 0").to_csv().encode(),
    "named Parquet index": FRAME.set_axis(
        pd.Index(FRAME.index[::-1].tolist(), name="id")
    ).to_parquet(),
    "euros": FRAME.assign(amount=FRAME.amount.map("{} €".format)).to_csv().encode(),
    "rupees": FRAME.assign(amount=FRAME.amount.map("₹{}".format)).to_csv().encode(),
    "accents apart": CLEAN.replace("ô", "o\N{COMBINING CIRCUMFLEX ACCENT}", 5).encode(),
    "minus signs": FRAME.assign(debt=FRAME.debt.astype(str).str.replace("-", "\N{MINUS SIGN}"))
    .to_csv()
    .encode(),
    "Swiss thousands": FRAME.assign(amount=FRAME.amount.map("{:,}".format).str.replace(",", "'"))
    .to_csv()
    .encode(),
    "index": FRAME.to_csv().encode(),
    "last separator": CLEAN.replace("\n", ",\n").encode(),
    "currency": FRAME.assign(amount=FRAME.amount.map("${:,.2f}".format))
    .to_csv(index=False)
    .encode(),
    "float labels": FRAME.astype({"y": float}).to_csv(index=False).encode(),
    "day first": dated("%d/%m/%Y"),
    "month first": dated("%m/%d/%y"),
    "month names": dated("%b %d, %Y"),
    "Excel": excel(FRAME),
    "Excel with an index, away from the corner": excel(FRAME, index=True, startrow=3, startcol=2),
    "Parquet": FRAME.astype({"region": "category"}).to_parquet(),
}


def read(tmp_path, content, name="t.csv", **options):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return table_from(tmp_path / name, **{"sensitive": "sex"} | options)


def test_a_clean_file_becomes_the_matrix_that_pandas_gives(tmp_path):
    table = read(tmp_path, CLEAN)
    days = (FRAME.opened - pd.Timestamp(0)).dt.days
    parts = [FRAME.income, FRAME.debt, pd.get_dummies(FRAME.region), FRAME.amount, days]
    np.testing.assert_array_equal(table.features, pd.concat(parts, axis=1).to_numpy(np.float32))
    np.testing.assert_array_equal(table.labels.codes, FRAME.y)
    np.testing.assert_array_equal(table.sensitive["sex"].codes, FRAME.sex == "m")


@pytest.mark.parametrize("form", SAVED_AS)
def test_another_way_of_saving_gives_the_same_table(tmp_path, form):
    clean, other = read(tmp_path, CLEAN), read(tmp_path, SAVED_AS[form])
    np.testing.assert_array_equal(other.features, clean.features)
    np.testing.assert_array_equal(other.labels.codes, clean.labels.codes)
    np.testing.assert_array_equal(other.sensitive["sex"].codes, clean.sensitive["sex"].codes)
    assert (other.layout, other.notices) == (clean.layout, ())


def test_gzip_and_a_header_in_capitals(tmp_path):
    table = read(tmp_path, gzip.compress(f"{HEADER.upper()}\n{BODY}".encode()), "t.csv.gz")
    np.testing.assert_array_equal(table.features, read(tmp_path, CLEAN).features)


def changed(column, value, row=4):
    frame = FRAME.astype({column: object})
    frame.loc[row, column] = value
    return frame.to_csv(index=False)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        (HEADER, {}, "is empty"),
        (CLEAN, {"label": "incom"}, "Did you mean 'income'"),
        (CLEAN, {"sensitive": "sexx"}, "Did you mean 'sex'"),
        (CLEAN, {"sensitive": "y"}, "is the label"),
        (CLEAN, {"positive": "2"}, "has no class '2'"),
        (CLEAN, {"label": "sex", "sensitive": []}, "Set data.positive to one of 'f', 'm'"),
        (CLEAN, {"drop": ["income", "debt", "region", "amount", "opened"]}, "No column is left"),
        (FRAME.assign(y=1).to_csv(), {}, "single class"),
        (FRAME.assign(sex="f").to_csv(), {}, "comparing groups takes 2"),
        (changed("y", "Total"), {}, "fewer than 3 rows of 'Total'"),
        (changed("debt", np.inf), {}, "'debt' has inf in data row 5"),
        (changed("debt", "-Infinity"), {}, "'debt' has -inf in data row 5"),
        (changed("debt", 1e300), {}, "too large"),
        (changed("debt", "#DIV/0!"), {}, "'debt' holds numbers, but data row 5 has '#DIV/0!'"),
        (CLEAN.replace("debt", "income"), {}, "two columns named 'income'"),
        (CLEAN + "1,2\n", {}, "the header has 7 cells and line 62 has 2"),
        (CLEAN.replace(",", " "), {}, "no header of names between commas"),
        (CLEAN.encode("utf-16-le"), {}, "Save it as CSV in UTF-8"),
        (gzip.compress(CLEAN.encode()), {}, "compressed with gzip. End its name in .gz"),
        (changed("debt", "-"), {}, "such cells. Or list the column under data.categorical or"),
        (FRAME.assign(opened="01/02/2024").to_csv(), {}, "day or the month first"),
        ("x;sex;y\n" + "1,250;f;0\n2,500;m;1\n" * 3, {}, "decimals or thousands"),
        ("x;sex;y\n" + "783;f;0\n1.412;m;1\n" * 3, {}, "'1.412' could set off decimals or"),
        ("x;sex;y\n" + "0.700;f;0\n0.250;m;1\n" * 3, {"decimal": ","}, "row 1 has '0.700'. Use"),
        (FRAME.assign(debt=["1,5", "2,25"] * 30).to_csv(), {}, "'debt' holds.*'1,5'. Use one"),
        (changed("debt", "-", row=slice(10, 55)), {}, "'debt' holds numbers, but data row 11 has"),
        (FRAME.assign(Sex=FRAME.sex).to_csv(), {}, "any of the columns 'Sex', 'sex'"),
        (CLEAN, {"label": "debt"}, "set data.label to a column of classes"),
        (CLEAN, {"drop": "sex", "sensitive_as_input": True}, "data.drop leaves out 'sex'"),
        (FRAME.assign(debt=[[1]] * 60).to_parquet(), {}, "'debt' holds list"),
        (SAVED_AS["Parquet"][:-40], {}, "Cannot read"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 60 else "",
)
def test_bad_files_are_refused_with_the_cause(tmp_path, content, options, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content, **options)


def test_na_is_missing_unless_it_could_be_a_group_s_code(tmp_path):
    def with_groups(*groups):
        return FRAME.assign(sex=np.resize(groups, len(FRAME))).to_csv(index=False)

    assert read(tmp_path, with_groups("M", "F", "NA")).sensitive["sex"].missing().sum() == 20
    with pytest.raises(InputError, match="'NA' could be a code like 'EU'"):
        read(tmp_path, with_groups("EU", "APAC", "NA"))


@pytest.fixture
def small_blocks(monkeypatch):
    """Makes a file of a few kilobytes count as a big one."""
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 1000)


@pytest.mark.parametrize(
    ("cell", "value"),
    [("1,234", 1234), ("1,23,456", 123456), *((c, np.nan) for c in (" ?", "Null", "<NA>", r"\N"))],
)
def test_a_big_file_takes_the_cells_that_a_small_one_does(tmp_path, small_blocks, cell, value):
    table = read(tmp_path, changed("debt", cell, row=55))
    expected = FRAME.debt.mask(FRAME.index == 55, value).to_numpy(np.float32)
    np.testing.assert_array_equal(table.features[:, 1], expected)


@pytest.mark.parametrize(
    ("last_row", "message"),
    [
        ("oops;a;f;0", "'x' holds numbers, but data row 401 has 'oops'"),
        ("true;a;f;0", "'x' holds numbers, but data row 401 has 'true'"),
        ("1.412;a;f;0", "decimals or thousands"),
        ("1;Köln;f;0", "Save it as UTF-8"),
        ("£1;a;f;0", "Save it as UTF-8"),
    ],
)
def test_a_fault_far_down_a_big_file_is_named(tmp_path, small_blocks, last_row, message):
    content = "x;town;sex;y\n" + "0;a;f;0\n1;b;m;1\n" * 200 + last_row
    with pytest.raises(InputError, match=message):
        read(tmp_path, content.encode("cp1252"))


@pytest.mark.parametrize("last", ["0.5", "0,5"])
def test_one_clear_cell_settles_a_column_s_decimal_mark(tmp_path, last):
    table = read(tmp_path, "x;sex;y\n" + "783;f;0\n1.412;m;1\n" * 150 + f"{last};f;0")
    expected = [783, 1.412 if "." in last else 1412, 0.5]
    np.testing.assert_array_equal(table.features[-3:, 0], np.float32(expected))


def with_notes(place, notes):
    """The clean file with a column of text that is written without any quoting."""
    rows = [line.split(",") for line in CLEAN.splitlines()]
    for line, row in enumerate(rows, 1):
        row.insert(place, "note" if line == 1 else notes.get(line, "ok"))
    return "".join(",".join(row) + "\n" for row in rows)


@pytest.mark.parametrize("block", [1000, 1 << 20])
@pytest.mark.parametrize("place", [0, 3, 7])
@pytest.mark.parametrize(
    "notes",
    [
        {30: '"as is'},
        {30: '"as is', 40: '"as is'},
        {30: '"', 31: '"'},
        {10: '"two\nlines"', 29: '"as is', 40: '"quoted"'},
    ],
    ids=["unclosed", "twice", "ditto marks", "after a line break"],
)
def test_a_stray_quote_is_refused_with_its_line(tmp_path, monkeypatch, block, place, notes):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", block)
    with pytest.raises(InputError, match="line 30 opens a quote"):
        read(tmp_path, with_notes(place, notes))


@pytest.mark.parametrize("place", [0, 3, 7])
def test_quoted_line_breaks_and_harmless_quotes_are_read(tmp_path, place):
    notes = {5: '"a,b,c,d,e,f,g,h,\n""i""\n\nj"', 9: '5" nail', 12: '"Big" Joe', 61: '"x\r\ny"'}
    table = read(tmp_path, with_notes(place, notes), drop="note")
    np.testing.assert_array_equal(table.features, read(tmp_path, CLEAN).features)


@pytest.mark.parametrize("name", ["income", "amount"])
def test_a_name_may_be_wrapped(tmp_path, name):
    table = read(tmp_path, FRAME.rename(columns={name: f"Net\n{name}"}).to_csv(index=False))
    np.testing.assert_array_equal(table.features, read(tmp_path, CLEAN).features)
    assert f"Net {name}" in [feature.name for feature in table.layout.features]


def test_a_class_spelt_like_the_label_does_not_make_its_row_the_header(tmp_path):
    table = read(tmp_path, FRAME.assign(y=np.array(["n", "y"])[FRAME.y]).to_csv())
    np.testing.assert_array_equal(table.labels.codes, FRAME.y)


def test_feet_and_inches_are_not_a_grouped_number(tmp_path):
    table = read(tmp_path, FRAME.assign(income=["6'11", "5'9"] * 30).to_csv())
    feature = table.layout.features[0]
    assert feature.levels == (feature.level_of("5'9"), feature.level_of("6'11"))


def test_a_saved_index_can_still_be_named(tmp_path):
    expected = read(tmp_path, CLEAN).features
    for content, options in [
        (FRAME.set_index(["sex", "y"]).to_parquet(), {}),
        (SAVED_AS["index saved twice"], {"drop": "Unnamed: 0"}),
        (FRAME.rename_axis("id").to_parquet(), {"keep_together": "id"}),
    ]:
        np.testing.assert_array_equal(read(tmp_path, content, **options).features, expected)


@pytest.mark.parametrize("unit", ["s", "ns"])
def test_durations_are_seconds_in_any_unit(tmp_path, unit):
    waits = pd.to_timedelta(FRAME.index, "min").as_unit(unit)
    table = read(tmp_path, FRAME.assign(income=waits).to_parquet())
    np.testing.assert_array_equal(table.features[:, 0], 60 * FRAME.index)


def test_a_parquet_folder_is_called_one(tmp_path):
    FRAME.to_parquet(tmp_path / "parts", partition_cols=["sex"])
    with pytest.raises(InputError, match="is a folder"):
        table_from(tmp_path / "parts")


@pytest.mark.parametrize("separator", [",", "\t"])
@pytest.mark.parametrize("filler", ["", "  ", ",,,,,,,", ",,,", ",\n\n \n,,", "1,2,north,f,,,,ok"])
def test_row_ids_are_the_index_that_pandas_gives(tmp_path, small_blocks, separator, filler):
    lines = with_notes(7, {4: '"two\n\nlines"'}).split("\n")
    for place in (50, 20, 1):
        lines.insert(place, filler)
    table = read(tmp_path, "\n".join(lines).replace(",", separator))
    frame = pd.read_csv(tmp_path / "t.csv", sep=separator).dropna(subset="y")
    np.testing.assert_array_equal(table.row_ids, frame.index)
    np.testing.assert_array_equal(table.features[:, 0], frame.income.to_numpy(np.float32))


def test_row_ids_in_parquet(tmp_path):
    table = read(tmp_path, FRAME.assign(y=FRAME.y.mask(FRAME.index % 7 == 0)).to_parquet())
    np.testing.assert_array_equal(table.row_ids, pd.read_parquet(tmp_path / "t.csv").dropna().index)


def test_missing_values_are_flagged_counted_or_left_out(tmp_path):
    frame = FRAME[["debt", "sex", "y"]].astype(object)
    frame.loc[0, "debt"], frame.loc[1, "sex"], frame.loc[2, "y"] = "n/a", None, None
    table = read(tmp_path, frame.to_csv(index=False))
    np.testing.assert_array_equal(table.features[:2], [[np.nan, 1], [np.float32(frame.debt[1]), 0]])
    assert table.sensitive["sex"].names == ("f", "m")
    assert table.sensitive["sex"].codes[1] == -1
    assert len(table.features) == 59
    assert len(table.notices) == 2


def test_identifiers_are_left_out(tmp_path):
    table = read(tmp_path, FRAME.assign(name=[f"Person {i}" for i in range(60)]).to_csv())
    assert table.layout == read(tmp_path, CLEAN).layout
    assert "'name'" in table.notices[0]


@pytest.mark.parametrize("sentinels", [0, 1, 40])
def test_close_large_numbers_keep_their_differences(tmp_path, sentinels):
    seconds = np.where(np.arange(60) < sentinels, 0, 1.7e9 + np.arange(60))
    table = read(tmp_path, FRAME.assign(income=seconds).to_csv())
    restored = table.features[:, 0].astype(float) + table.layout.features[0].origin
    np.testing.assert_array_equal(restored[sentinels:], seconds[sentinels:])


@pytest.mark.parametrize(
    ("names", "positive"),
    [(("No", "Yes"), None), (("no", "yes"), True), (("-1", "1"), None), (("good", "bad"), "BAD")],
)
def test_the_positive_class_is_coded_as_one(tmp_path, names, positive):
    frame = FRAME.assign(y=np.array(names)[FRAME.y])
    table = read(tmp_path, frame.to_csv(), positive=positive)
    assert table.labels.names == names
    np.testing.assert_array_equal(table.labels.codes, FRAME.y)


def test_incomplete_rows_can_be_dropped_with_their_levels(tmp_path):
    frame = FRAME.drop(columns="opened").assign(unused=None)
    frame.loc[3, ["debt", "region", "sex"]] = [None, "island", "x"]
    frame.loc[8, "region"] = frame.loc[5, "y"] = None
    table = read(tmp_path, frame.to_csv(), incomplete="drop")
    complete = frame.drop(columns="unused").dropna()
    expected = read(tmp_path, complete.to_csv())
    np.testing.assert_array_equal(table.features, expected.features)
    np.testing.assert_array_equal(table.row_ids, complete.index)
    np.testing.assert_array_equal(table.labels.codes, complete.y)
    np.testing.assert_array_equal(table.sensitive["sex"].codes, complete.sex == "m")
    assert (table.layout, table.sensitive["sex"].names) == (expected.layout, ("f", "m"))
    assert "Left out 2 rows that have a missing input." in table.notices


def test_dropping_incomplete_rows_must_leave_every_class(tmp_path):
    with pytest.raises(InputError, match=r"0 rows of class '1'.*'debt' has the most"):
        read(tmp_path, FRAME.assign(debt=FRAME.debt[FRAME.y == 0]).to_csv(), incomplete="drop")
