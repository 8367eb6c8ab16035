"""Cut points and intersections, against pandas."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from fairjax.data.groups import form_groups
from fairjax.errors import InputError
from tests.helpers import loans

FRAME = loans(200).assign(Age=np.resize([18, 24.5, 25, 59, 60, 81, np.nan], 200))
FRAME.loc[::11, "sex"] = None
BANDS = ["under 25", "25 to under 60", "60 or over"]


def groups_of(frame, attributes, cuts=None, **options):
    columns = dict(zip(frame, pa.table(frame).columns, strict=True))
    return form_groups(columns, attributes, cuts, **options)


def spelt(groups):
    return np.array([*groups.names, ""])[groups.codes].tolist()


def test_cut_points_and_intersections():
    found = groups_of(FRAME, ["age", "SEX + age+region"], {"age": [60, 25]})
    bands = pd.cut(FRAME.Age, [-np.inf, 25, 60, np.inf], right=False, labels=BANDS).astype(object)
    assert list(found) == ["Age", "sex+Age+region"]
    assert found["Age"].names == tuple(BANDS)
    assert spelt(found["Age"]) == bands.fillna("").tolist()
    crossed = FRAME.sex + " & " + bands + " & " + FRAME.region
    assert spelt(found["sex+Age+region"]) == crossed.fillna("").tolist()
    assert len(found["sex+Age+region"].names) == crossed.nunique()


def test_text_is_cut_by_its_decimal_mark_and_empty_bands_are_no_groups():
    frame = pd.DataFrame({"x": ["1,250", "2,5", "n/a"]})
    (groups,) = groups_of(frame, ["x"], {"x": [1.5, 100]}, decimal=",").values()
    assert groups.codes.tolist() == [0, 1, -1]
    assert groups.names == ("under 1.5", "1.5 to under 100")


def test_a_column_may_have_a_plus_in_its_name():
    (groups,) = groups_of(FRAME.rename(columns={"region": "sex+age"}), ["sex+age"]).values()
    assert groups.names == ("north", "south", "west")


@pytest.mark.parametrize(
    ("attributes", "cuts", "message"),
    [
        (["sex+regin"], {}, "no column 'regin'. Did you mean 'region'"),
        (["sex"], {"age": [25]}, "cut points for 'Age', so add it to data.sensitive"),
        (["sex"], {"sex": [25]}, "'sex' does not hold numbers"),
        (["age"], {"age": []}, "one or more finite numbers"),
    ],
)
def test_mistakes_are_named(attributes, cuts, message):
    with pytest.raises(InputError, match=message):
        groups_of(FRAME, attributes, cuts)
