"""Data sets that come from code."""

import numpy as np
import pandas as pd
import pytest

from fairjax.data import FrameTable, load_table
from fairjax.errors import InputError
from tests.helpers import loans, table_from


def table_of(rows):
    class Mine(FrameTable):
        def frame(self):
            return rows

    return load_table(Mine(name="mine", label="y", sensitive="sex", drop="debt"))


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame,
        lambda frame: frame.to_dict("list"),
        lambda frame: frame.astype({"region": "category"}).set_axis(frame.index.to_numpy() ** 2),
    ],
)
def test_a_frame_is_read_as_its_file_is(tmp_path, convert):
    loans().to_csv(tmp_path / "a.csv", index=False)
    expected = table_from(tmp_path / "a.csv", sensitive="sex", drop="debt")
    table = table_of(convert(loans()))
    assert (table.layout, table.describe()) == (expected.layout, expected.describe())
    np.testing.assert_array_equal(table.features, expected.features)
    np.testing.assert_array_equal(table.sensitive["sex"].codes, expected.sensitive["sex"].codes)


def test_a_frame_is_known_by_its_contents():
    assert table_of(loans()).sha256 == table_of(loans()).sha256 != table_of(loans(seed=1)).sha256


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (None, "gave no table"),
        (np.zeros((3, 3)), "gave no table"),
        ({"y": [0, 1], "sex": ["f"]}, "gave no table"),
        (pd.DataFrame({"y": [0, "a"]}), "gave no table"),
        (loans().iloc[:0], "has no rows"),
        (loans().drop(columns="y"), "no column 'y'"),
    ],
)
def test_mistakes_are_named(rows, message):
    with pytest.raises(InputError, match=message):
        table_of(rows)
