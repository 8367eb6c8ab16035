"""What a user can say about a table, and what fairjax says back."""

import dataclasses

import numpy as np
import pandas as pd
import pytest

from fairjax.data import Categories, Layout, UserTable, draw_rows, draw_splits, stored_table
from fairjax.errors import InputError
from fairjax.methods.levels import Levels
from tests.helpers import excel, loans, table_from

SHARES = (0.6, 0.2, 0.2)
FRAME = loans(400)
PARTS = np.resize(["train", "Test", "train", "val", "train"], 400)
CUSTOMERS = np.random.default_rng(1).integers(90, size=400)


def read(tmp_path, frame, **options):
    frame.to_csv(tmp_path / "t.csv", index=False)
    return table_from(tmp_path / "t.csv", **{"sensitive": "sex"} | options)


def splits_of(tmp_path, frame, seed=0, **options):
    table = read(tmp_path, frame, **options)
    return draw_splits(table, UserTable(path="t.csv", label="y", **options), seed)[0]


def test_a_long_column_of_names_is_left_out_but_one_of_amounts_is_not(tmp_path):
    rows = np.arange(12_000)
    frame = loans(len(rows)).assign(
        name=[f"Person {row}" for row in rows],
        amount=[f"${row}.50" for row in rows],
        town=[
            f"Town {row % 2000}".upper() if row % 4000 < 2000 else f"town {row % 2000}"
            for row in rows
        ],
    )
    table = read(tmp_path, frame)
    widths = {feature.name: feature.width for feature in table.layout.features}
    assert (widths.get("name"), widths["amount"], widths["town"]) == (None, 1, 2000)


def rows_of(table, seed=0):
    return [table.row_ids[rows.positions].tolist() for rows in draw_rows(table, SHARES, seed)]


def inputs(table):
    return [feature.name for feature in table.layout.features]


def test_what_was_understood(tmp_path):
    frame = FRAME.assign(
        opened=pd.date_range("2021-01-01", periods=400).strftime("%d/%m/%Y"),
        loan_id=np.arange(400),
        w=np.arange(400.0),
        fold=PARTS,
        note="x",
    )
    frame.loc[1, "y"] = frame.loc[2:4, "debt"] = frame.loc[5, "sex"] = frame.loc[7, "fold"] = None
    frame.loc[9, "region"] = "island"
    options = {"sample_weight": "w", "split_column": "fold", "drop": "note"}
    table = read(tmp_path, frame, sensitive=["sex", "sex+income"], cuts={"income": 40}, **options)
    assert table.describe().splitlines()[1:] == [
        "  label          y",
        "  sensitive      sex (2 groups, 1 missing), sex+income (4 groups, 1 missing)",
        "  numbers        debt (3 missing)",
        "  dates          opened",
        "  categories     region (4 values, 1 rare)",
        "  split column   fold",
        "  sample weight  w",
        "  your split     238 for training, 80 for validation, 79 for test",
        "  left out       note (data.drop), loan_id (identifier)",
        "  rows left out  1 with no 'y', 1 with no split, 1 with a weight of 0",
    ]
    assert table.row_ids.tolist() == [row for row in range(400) if row not in (0, 1, 7)]


def test_a_wide_table_is_described_in_a_few_lines(tmp_path):
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 200))).add_prefix("x")
    lines = read(tmp_path, FRAME.join(wide)).describe().splitlines()
    assert len(lines) == 5
    assert lines[3].endswith("x9 and 190 more")


@pytest.mark.parametrize(
    ("name", "values", "is_input"),
    [
        ("ID", np.arange(400) + 10**9, False),
        ("LoanId", np.arange(400), False),
        ("Account no.", np.arange(400), False),
        ("paid", np.arange(400), True),
        ("shop_id", np.arange(400) % 7, True),
        ("customer", [f"Person {row // 3}" for row in range(400)], False),
    ],
)
def test_identifiers(tmp_path, name, values, is_input):
    assert (name in inputs(read(tmp_path, FRAME.assign(**{name: values})))) == is_input


def test_a_cut_column_is_an_input_as_a_number_and_suppression_finds_it(tmp_path):
    options = {"sensitive": "sex+income", "cuts": {"income": [40]}, "sensitive_as_input": True}
    splits = splits_of(tmp_path, FRAME, **options)
    np.testing.assert_array_equal(splits.features[:, 0], np.float32(FRAME.income))
    assert splits.layout.cuts == {"income": (40,)}
    hidden = splits.without_inputs(splits.train.sensitive).scaling.scale == 0
    assert hidden.tolist() == [True, False, False, False, False, True, True]


def test_a_category_needs_five_training_rows_whatever_the_other_rows_hold(tmp_path):
    frame = FRAME.assign(fold=PARTS)
    train, test = np.flatnonzero(PARTS == "train"), np.flatnonzero(PARTS == "Test")
    frame.loc[train[:5], "region"], frame.loc[train[5:9], "region"] = "five", "four"
    seen = []
    for also_in_test in (0, 20):
        frame.loc[test[:also_in_test], "region"] = "four"
        splits = splits_of(tmp_path, frame, split_column="fold")
        seen.append(splits.features[train][:, splits.scaling.scale != 0])
    np.testing.assert_array_equal(*seen)
    expected = pd.get_dummies(frame.region[train]).drop(columns="four")
    np.testing.assert_array_equal(seen[0][:, 2:], expected)
    every = splits_of(tmp_path, frame, split_column="fold", min_category_rows=1)
    assert np.count_nonzero(every.scaling.scale) == 2 + 5


def test_methods_that_count_levels_give_rare_categories_one(tmp_path):
    frame = FRAME.assign(region=FRAME.region.mask(FRAME.index < 30, FRAME.index.map("r{}".format)))
    splits = splits_of(tmp_path, frame)
    at = Levels.fit(splits, bins=4).of_training_rows(splits)
    regions = FRAME.region.mask(FRAME.index < 30, "rare")[splits.train.positions]
    assert at.shape == (240, 3)
    np.testing.assert_array_equal(pd.factorize(at[:, 2])[0], pd.factorize(regions)[0])
    assert not set(at[:, 2]) & set(at[:, :2].ravel())


def test_a_layout_that_holds_its_categories_as_text_still_encodes():
    layout = Layout.model_validate({"features": [{"name": "x", "levels": ["a", "b"]}]})
    column = Categories(np.arange(3), ("B", "c", "a"))
    assert layout.encode({"x": column}).tolist() == [[0, 1], [0, 0], [1, 0]]


NOISE = np.random.default_rng(2).random(400)


@pytest.mark.parametrize(
    ("values", "copied"),
    [
        (1 - FRAME.y, "the label 'y'"),
        (np.where(FRAME.y, "collections", "repaid"), "the label 'y'"),
        (FRAME.y * (1 + NOISE), "the label 'y'"),
        (np.where(FRAME.y, NOISE, np.nan), "the label 'y'"),
        (FRAME.y ^ (NOISE < 0.01), "the label 'y'"),
        (FRAME.y + NOISE / 2, "the label 'y'"),
        (np.where(FRAME.sex == "m", "Mr", np.where(NOISE < 0.5, "Ms", "Mrs")), "column 'sex'"),
        (FRAME.y ^ (NOISE < 0.1), None),
        (NOISE, None),
    ],
)
def test_a_copy_is_pointed_out_and_kept(tmp_path, values, copied):
    table = read(tmp_path, FRAME.assign(x=values), sensitive="sex+region", sensitive_as_input=True)
    assert "x" in inputs(table)
    assert [copied in notice and "'x' copies" in notice for notice in table.notices] == (
        [True] if copied else []
    )


@pytest.mark.parametrize("rows", [30, 100, 300])
def test_chance_makes_no_copy(tmp_path, rows):
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(rows, 300))).add_prefix("x")
    assert read(tmp_path, loans(rows).join(noise)).notices == ()


def test_a_split_column_holds_for_every_seed(tmp_path):
    table = read(tmp_path, FRAME.assign(fold=PARTS), split_column="Fold")
    expected = [np.flatnonzero(part == PARTS).tolist() for part in ("train", "val", "Test")]
    assert rows_of(table, 0) == rows_of(table, 1) == expected
    assert inputs(table) == ["income", "debt", "region"]


def test_without_validation_rows_each_seed_draws_them_from_training(tmp_path):
    parts = np.where(PARTS == "Test", "test", "train")
    table = read(tmp_path, FRAME.assign(fold=parts), split_column="fold")
    first, second = rows_of(table, 0), rows_of(table, 1)
    assert first[2] == second[2] == np.flatnonzero(parts == "test").tolist()
    assert first[1] != second[1]
    assert [len(rows) for rows in first] == [len(rows) for rows in second] == [240, 80, 80]
    assert FRAME.y[first[1]].mean() == pytest.approx(FRAME.y[first[0]].mean(), abs=0.01)


def save_split(tmp_path, frame):
    """Each file in its own way."""
    train, validation, test = (frame[part == PARTS] for part in ("train", "val", "Test"))
    train.assign(w=2, note="a").to_csv(tmp_path / "a.csv", sep=";", decimal=",")
    (tmp_path / "b.xlsx").write_bytes(excel(validation.rename(columns=str.upper)))
    test = test.iloc[:, ::-1].assign(more=1)  # Its spelling of a blank makes a column text.
    test.to_csv(tmp_path / "c.csv", sep="\t", decimal=",", na_rep="Null")
    paths = {"path": "a.csv", "validation_path": "b.xlsx", "test_path": "c.csv"}
    options = {"sensitive": "sex", "sample_weight": "w", "drop": ["note", "sex"]}
    return {key: tmp_path / name for key, name in paths.items()} | options


def test_split_files_are_a_split_column(tmp_path):
    frame = FRAME.assign(debt=FRAME.debt.mask(FRAME.index == 1))
    joined = table_from(**save_split(tmp_path, frame))
    one = read(tmp_path, frame.assign(fold=PARTS), split_column="fold")
    assert joined.layout == one.layout
    for ours, theirs in zip(*(draw_rows(t, SHARES, 0) for t in (joined, one)), strict=True):
        np.testing.assert_array_equal(
            joined.features[ours.positions], one.features[theirs.positions]
        )
        np.testing.assert_array_equal(ours.cells(2), theirs.cells(2))


def test_split_files_are_each_hashed_and_checked(tmp_path):
    options = save_split(tmp_path, FRAME)
    before = table_from(**options).sha256, stored_table.folder_of(UserTable(label="y", **options))
    FRAME[:50].to_csv(tmp_path / "c.csv", sep=";", decimal=",")
    assert table_from(**options).sha256 != before[0]
    assert stored_table.folder_of(UserTable(label="y", **options)) != before[1]
    wrong = FRAME.assign(debt=FRAME.debt.mask(FRAME.index == 2, np.inf))
    for frame, decimal, message in [
        (FRAME.drop(columns="debt"), ",", r"c\.csv: the table has no column 'debt'"),
        (FRAME, ".", "differ in their decimal mark"),
        (wrong, ",", r"data row 323.*240 in a\.csv, then 80 in b\.xlsx, then 400 in c\.csv"),
    ]:
        frame.to_csv(tmp_path / "c.csv", sep=";", decimal=decimal)
        with pytest.raises(InputError, match=message):
            table_from(**options)


@pytest.mark.parametrize("own_test", [False, True])
def test_rows_that_are_kept_together_never_straddle(tmp_path, own_test):
    frame = FRAME.assign(customer=[f"c{n}" if n else None for n in CUSTOMERS])
    options = {"keep_together": "customer"}
    if own_test:
        frame["fold"], options["split_column"] = np.where(CUSTOMERS < 18, 2, 0), "fold"
    table, drawn = read(tmp_path, frame, **options), set()
    assert "customer" not in inputs(table)
    for seed in range(20):
        parts = rows_of(table, seed)
        assert sorted(np.concatenate(parts)) == list(range(400))
        assert sum(frame.customer[rows].nunique() for rows in parts) == frame.customer.nunique()
        assert [len(rows) / 400 for rows in parts] == pytest.approx(SHARES, abs=0.04)
        drawn.add(tuple(parts[1]))
    assert len(drawn) == 20


def test_three_units_with_a_rare_class_give_it_to_every_split(tmp_path):
    frame = FRAME.assign(shop=CUSTOMERS, y=FRAME.y * np.isin(CUSTOMERS, [3, 4, 5]))
    assert frame.query("y == 1").shop.nunique() == 3
    table = read(tmp_path, frame, keep_together="shop")
    assert all(frame.y[rows].any() for seed in range(20) for rows in rows_of(table, seed))


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        ("holdout", {"split_column": "x"}, "'x' has 'holdout'. Write train"),
        ("train", {"split_column": "x"}, "no test row of class '0'"),
        (np.where(FRAME.y, 0, CUSTOMERS % 3), {"split_column": "x"}, "no validation row of class"),
        (PARTS, {"split_column": "x", "keep_together": "region"}, "3 of its values have rows in"),
        (CUSTOMERS % 2, {"keep_together": "x"}, "give data.keep_together smaller groups"),
        (1, {"keep_together": "sex"}, "'sex' is under data.sensitive, so remove it"),
        (1, {"sample_weight": "y"}, "'y' is the label, so remove it from data.sample_weight"),
        (1, {"sample_weight": "region"}, "'region' holds text"),
        (0, {"sample_weight": "x"}, "always 0"),
        (3 - np.arange(400), {"sample_weight": "x"}, "has -1.0 in data row 5"),
        (np.resize([1, np.nan], 400), {"sample_weight": "x"}, "no value in data row 2"),
        (np.resize([1, np.inf], 400), {"sample_weight": "x"}, "inf in data row 2"),
        (1, {"sensitive": "income"}, "check the cut points"),
        (1, {"cuts": {"income": 40}}, "add it to data.sensitive"),
        (1, {"sensitive": "sex+y"}, "'y' is the label"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_mistakes_are_named(tmp_path, x, options, message):
    with pytest.raises(InputError, match=message):
        rows_of(read(tmp_path, FRAME.assign(x=x), **options))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cuts": [25]}, r"as in \{age: \[25, 60\]\}"),
        ({"cuts": {"age": ["old"]}}, "cuts cannot be 'old'"),
        ({"validation_path": "b"}, "needs test_path"),
        ({"test_path": "a"}, "the same file"),
        ({"test_path": "b", "split_column": "x"}, "both say how to split"),
    ],
)
def test_options_that_cannot_hold_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        UserTable.parse({"path": "a", "label": "y"} | options, "data")


def test_options_are_recorded_as_written_and_later_ones_only_if_they_are_changed():
    recorded = UserTable(path="a", label="y").model_dump(mode="json")
    assert " ".join(recorded) == (
        "name label positive sensitive sensitive_as_input split label_noise drop categorical "
        "decimal incomplete standardize path"
    )
    changes = {"cuts": {"age": [25.0]}, "min_category_rows": 1}
    assert UserTable(path="a", label="y", **changes).model_dump(mode="json") == recorded | changes


def test_a_stored_table_keeps_every_field(tmp_path):
    frame = FRAME.assign(fold=PARTS, customer=np.arange(400) % 5, w=NOISE, copy=FRAME.y)
    options = {"split_column": "fold", "keep_together": "customer", "sample_weight": "w"}
    table = read(tmp_path, frame, sensitive="sex+income", cuts={"income": 40}, **options)
    stored_table.write(table, tmp_path / "stored")
    again = stored_table.read(tmp_path / "stored")
    np.testing.assert_equal(dataclasses.asdict(again), dataclasses.asdict(table))
